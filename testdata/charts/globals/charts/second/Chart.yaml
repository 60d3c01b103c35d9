apiVersion: v2
name: second
version: 1.0.0
