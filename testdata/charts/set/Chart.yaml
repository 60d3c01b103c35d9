apiVersion: v2
name: set
version: 1.0.0
