apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-page
  labels:
    {{- include "guestbook.labels" . | nindent 4 }}
data:
  index.html: {{ printf "<!doctype html>\n<h1>%s</h1>\n" (html .Values.greeting) | quote }}
