{{- if and .Values.store.enabled .Values.storeCheck.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-check
  labels:
    {{- include "guestbook.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    {{- with .Values.storeCheck.annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  activeDeadlineSeconds: 240
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: {{ .Values.store.image | quote }}
          command: [sh, -c, 'until valkey-cli -h {{ .Release.Name }}-store ping | grep PONG; do sleep 2; done']
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef:
                  name: {{ .Release.Name }}-store
                  key: password
{{- end }}
