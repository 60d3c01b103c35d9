apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-controller
  labels: {app: web, app.kubernetes.io/managed-by: Helm}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers:
        - {name: setup, image: busybox}
      containers:
        - name: manager
          image: registry.k8s.io/web/manager:v1
          command: [/manager, --verbose, serve, --port, "80"]
          args: [--v=2, "--feature-gates=A=true,B=true"]
          env: [{name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: OLD, value: x}]
          resources: {limits: {cpu: 1, memory: 1Gi}, requests: {memory: 128Mi}}
          volumeMounts: [{name: data, mountPath: /data}]
        - {name: proxy, image: "nginx:1.25"}
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: data}
spec:
  selector:
    matchExpressions: [{key: app, operator: In, values: [db]}, {key: canary, operator: DoesNotExist}]
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: bitnami/postgresql}]}
  volumeClaimTemplates: [{metadata: {name: data}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  jobTemplate: {spec: {template: {spec: {containers: [{name: backup, image: busybox}]}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: probe}
spec: {priority: 5, containers: [{name: probe, image: busybox}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: null}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: widget}
spec: {image: "quay.io/widget/widget:2", containers: [{name: a}, {name: b}]}
