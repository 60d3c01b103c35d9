{# `{{ … }}` puts in a value as data, so nothing needs quoting or indenting. #}
{% set labels = {"app.kubernetes.io/name": component.name, "app.kubernetes.io/instance": release.name} %}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ release.name }}
  labels: {{ labels }}
data:
  index.html: {{ read_file("index.html") }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ release.name }}
  labels: {{ labels }}
stringData:
  TOKEN: {{ settings.token or generate_password("token") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ release.name }}
  labels: {{ labels }}
  annotations:
    # The pods restart when the ConfigMap or the Secret above changes.
    deployer/restart-on-config-change: "true"
spec:
  replicas: {{ settings.replicas }}
  selector:
    matchLabels: {{ labels }}
  template:
    metadata:
      labels: {{ labels }}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: web
          image: {{ settings.image }}
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - secretRef:
                name: {{ release.name }}
          volumeMounts:
            - {name: pages, mountPath: /usr/share/nginx/html}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: pages
          configMap:
            name: {{ release.name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ release.name }}
  labels: {{ labels }}
spec:
  selector: {{ labels }}
  ports:
    - {name: http, port: 80, targetPort: http}
