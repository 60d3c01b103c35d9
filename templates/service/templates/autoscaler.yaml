{% from "_names.yaml" import name, labels %}
{% if settings.autoscaler %}
{% set autoscaler = settings.autoscaler %}
{% if autoscaler.maxReplicas < autoscaler.minReplicas %}{{ fail("`autoscaler.maxReplicas` is below `minReplicas`") }}{% endif %}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ name }}
  minReplicas: {{ autoscaler.minReplicas }}
  maxReplicas: {{ autoscaler.maxReplicas }}
  metrics:
    {% for resource, percent in autoscaler | items if resource in ["cpu", "memory"] and percent %}
    - type: Resource
      resource:
        name: {{ resource }}
        target:
          type: Utilization
          averageUtilization: {{ percent }}
    {% else %}
    {{ fail("`autoscaler` has no resource to go by") }}
    {% endfor %}
{% endif %}
