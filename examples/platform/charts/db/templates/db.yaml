apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  POSTGRES_PASSWORD: {{ required "give a password" .Values.password | b64enc }}
  REPLICATION_TOKEN: {{ .Values.replicationToken | b64enc | quote }}
---
# Like many real charts, this one puts a secret value into a ConfigMap. deployer masks it there too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  postgresql.conf: |
    max_connections = {{ .Values.maxConnections }}
    extension.license = '{{ .Values.license }}'
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: postgres
          image: {{ .Values.image }}
          envFrom: [{secretRef: {name: {{ .Release.Name }}}}]
          volumeMounts: [{name: config, mountPath: /etc/postgresql}]
      volumes: [{name: config, configMap: {name: {{ .Release.Name }}}}]
