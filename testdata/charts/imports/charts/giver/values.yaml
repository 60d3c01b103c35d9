exports:
  data: {fromParent: child, fromChild: child, unset: null}
settings:
  ports: {http: 80, https: 443}
  more: {https: 8443, metrics: 9090}
