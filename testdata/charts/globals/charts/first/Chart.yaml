apiVersion: v2
name: first
version: 1.0.0
dependencies:
  - {name: inner, version: 1.x}
