apiVersion: v2
name: child
version: 1.0.0
