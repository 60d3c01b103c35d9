layered: one
nested: {a: one, gone: 1}
flag: true
count: 5
list: [a, b]
becomesMap: text
emptied: {a: 1}
