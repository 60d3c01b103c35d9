apiVersion: v2
name: part
version: 2.0.0
