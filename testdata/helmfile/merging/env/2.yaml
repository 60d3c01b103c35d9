layered: two
nested: {gone: null}
flag: false
count: 0
list: []
becomesMap: {a: 1}
emptied: {}
