apiVersion: v2
name: part
version: 1.0.0
dependencies:
  - {name: leaf, version: "*", condition: leaf.enabled}
  - {name: leaf, version: "*", alias: other, condition: other.enabled, tags: [leaves]}
