kind: Service
name: crlf
---
kind: Service
