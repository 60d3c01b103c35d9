apiVersion: guestbook.example.com/v1
kind: GuestbookEntry
metadata:
  name: {{ .Release.Name }}-greeting
  labels:
    {{- include "guestbook.labels" . | nindent 4 }}
spec:
  message: {{ .Values.greeting | quote }}
