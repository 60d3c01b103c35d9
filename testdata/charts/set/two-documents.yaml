map: {first: 1}
list: [c]
---
map: {second: yes, mode: 0644}
