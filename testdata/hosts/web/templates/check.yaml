apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-check
  annotations: {helm.sh/hook: post-install}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: registry.example/tools/busybox:1
          command: [sh, -c, {{ .Values.check | quote }}]
          env:
            - {name: NAME, value: {{ .Release.Name }}}
            - {name: NAMESPACE, value: {{ .Release.Namespace }}}
