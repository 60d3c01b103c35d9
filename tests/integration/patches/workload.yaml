apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, tier: front}
  finalizers: [example.com/a, example.com/b]
spec:
  selector: {matchLabels: {app: web}}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: example.com/app:1
          args: [--a, --b]
          ports: [{containerPort: 80, name: http}, {containerPort: 443, name: https}]
          env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]
          volumeMounts: [{name: data, mountPath: /data}]
        - {name: proxy, image: example.com/proxy:1}
      volumes: [{name: data, emptyDir: {}}, {name: config, configMap: {name: web}}]
      tolerations: [{key: a, operator: Exists}]
      nodeSelector: {pool: a, zone: b}
