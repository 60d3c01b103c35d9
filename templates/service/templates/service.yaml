{% from "_names.yaml" import name, labels %}
{% if settings.ports %}
apiVersion: v1
kind: Service
metadata:
  name: {{ name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
spec:
  type: {{ settings.serviceType }}
  selector: {{ labels }}
  ports:
    {% for port in settings.ports %}
    - name: {{ port.name or (port.protocol | lower) ~ "-" ~ port.port }}
      port: {{ port.port }}
      targetPort: {{ port.targetPort or port.port }}
      protocol: {{ port.protocol }}
    {% endfor %}
{% endif %}
