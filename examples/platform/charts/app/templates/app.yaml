apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      containers:
        - name: app
          image: {{ .Values.image }}
          env:
            - {name: HOST, value: {{ quote .Values.host }}}
            - {name: DATABASE_URL, value: {{ quote .Values.databaseUrl }}}
