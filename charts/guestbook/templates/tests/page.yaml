apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  containers:
    - name: fetch
      image: {{ include "guestbook.image" . | quote }}
      command: [wget, -qO-, "http://{{ .Release.Name }}-web:{{ .Values.service.port }}/"]
