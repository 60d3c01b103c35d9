apiVersion: v2
name: documents
version: 1.0.0
