# What the cases see as .Values.
nothing: null
count: 3
million: 1000000
ratio: 0.5
list: [1, two, null, [3], { four: 4 }]
nested:
  text: deep
  inner: { flag: false, items: [a, b] }
