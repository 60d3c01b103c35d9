{% if settings.ports %}
apiVersion: v1
kind: Service
metadata:
  name: {{ release.name }}
  namespace: {{ release.namespace }}
  labels: &labels
    app.kubernetes.io/name: {{ release.name }}
    app.kubernetes.io/instance: {{ release.name }}
spec:
  type: {{ settings.serviceType }}
  selector: *labels
  ports:
    {% for port in settings.ports %}
    - name: {{ port.name or (port.protocol | lower) ~ "-" ~ port.port }}
      port: {{ port.port }}
      targetPort: {{ port.targetPort or port.port }}
      protocol: {{ port.protocol }}
    {% endfor %}
{% endif %}
