# Plain YAML for scripts/demo. The guestbook chart brings the kind GuestbookEntry.
apiVersion: v1
kind: ConfigMap
metadata:
  name: house-rules
data:
  rules.txt: |
    Be kind.
    Keep it short.
---
apiVersion: guestbook.example.com/v1
kind: GuestbookEntry
metadata:
  name: first-visit
spec:
  message: Running this again changes nothing.
