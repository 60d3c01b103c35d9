apiVersion: v2
name: switches
version: 1.0.0
dependencies:
  - {name: part, version: ^1.0.0, condition: "part.enabled,global.part", tags: [front, back]}
  - {name: part, version: ^1.0.0, alias: twin, condition: twin.enabled}
  - {name: part, version: ^2.0.0, alias: next, tags: [back]}
  - {name: stale, version: 9.9.9, alias: renamed, condition: stale.enabled}
