apiVersion: v2
name: calls
version: 1.0.0
