layered: file
list: [x]
