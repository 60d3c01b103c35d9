{% set labels = {"app.kubernetes.io/name": component.name, "app.kubernetes.io/instance": release.name} %}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ release.name }}
  labels: {{ labels }}
spec:
  replicas: {{ settings.replicas }}
  selector:
    matchLabels: {{ labels }}
  template:
    metadata:
      labels: {{ labels }}
    spec:
      containers:
        - name: agent
          image: {{ settings.image }}
          args:
            - --site={{ settings.site }}
