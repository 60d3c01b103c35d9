apiVersion: v2
name: schema
version: 1.0.0
dependencies:
  - {name: child, version: "*", condition: child.enabled}
