kind: Zebra
name: trailing space goes   

  
---

  kind: Service
---   # a comment stays
kind: Apple


---kind: Namespace
---
---
kind: Service
name: second
---
# only a comment
---
kind: Secret
name: the last keeps its blank lines


