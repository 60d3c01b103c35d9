apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: cache
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: memcached
          image: memcached:{{ .Chart.AppVersion }}-alpine
          args: ["--memory-limit={{ int .Values.megabytes }}"]
