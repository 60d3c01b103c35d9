global:
  table: {shallow: first, onlyFirst: 1, deep: {fromFirst: 1}}
  clash: scalar
