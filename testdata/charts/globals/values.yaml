global:
  scalar: parent
  table: {shallow: parent, deep: {fromParent: 1}}
  clash: {a: map}
first:
  global: {scalar: overridden, onlyFirst: 1}
