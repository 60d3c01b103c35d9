apiVersion: v2
name: nulls
version: 1.0.0
dependencies:
  - {name: child, version: "*"}
