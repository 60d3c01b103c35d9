apiVersion: v2
name: globals
version: 1.0.0
dependencies:
  - {name: first, version: 1.x}
  - {name: second, version: 1.x}
