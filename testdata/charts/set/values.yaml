big: 1000000
list: [a, b]
map: {kept: 1}
