{% from "_names.yaml" import name, labels, secret_keys %}
{% set secret_name = name ~ "-env" %}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
  {% if secret_keys %}
  annotations: {deployer/restart-on-config-change: "true"}
  {% endif %}
spec:
  {% if settings.replicas is not none and not settings.autoscaler %}
  replicas: {{ settings.replicas }}
  {% endif %}
  selector:
    matchLabels: {{ labels }}
  template:
    metadata:
      labels: {{ labels }}
    spec:
      {% include "_pod.yaml" %}
          image: {{ settings.image }}
          {% for key in ["command", "args", "readinessProbe", "livenessProbe", "startupProbe", "resources"] if settings[key] %}
          {{ key }}: {{ settings[key] }}
          {% endfor %}
          {% if settings.ports %}
          ports:
            {# Several ports of the Service may lead to one of the container. #}
            {% set listed = namespace(ports=[]) %}
            {% for port in settings.ports %}
            {% set target = port.targetPort or port.port %}
            {% if [target, port.protocol] not in listed.ports %}
            {% set listed.ports = listed.ports + [[target, port.protocol]] %}
            - name: {{ port.name or (port.protocol | lower) ~ "-" ~ port.port }}
              containerPort: {{ target }}
              protocol: {{ port.protocol }}
            {% endif %}
            {% endfor %}
          {% endif %}
