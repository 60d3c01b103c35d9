dependencies:
  - {name: helpers, version: ~1.0, repository: "file://charts/helpers"}
