{% from "_names.yaml" import name, labels %}
{% set ports = settings.ports | map(attribute="port") | list %}
{% for key in ["ingress", "httpRoute"] if settings[key] %}
{% if not (settings[key].hosts and settings[key].paths) %}{{ fail("`" ~ key ~ "` needs a host and a path") }}{% endif %}
{% if not ports or (settings[key].port or ports[0]) not in ports %}{{ fail("`" ~ key ~ "` must lead to one of `ports`") }}{% endif %}
{% endfor %}
{% if settings.ingress %}
{% set ingress = settings.ingress %}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
  {% if ingress.annotations %}
  annotations: {{ ingress.annotations }}
  {% endif %}
spec:
  {% if ingress.className %}
  ingressClassName: {{ ingress.className }}
  {% endif %}
  {% if ingress.tlsSecret %}
  tls:
    - hosts: {{ ingress.hosts }}
      secretName: {{ ingress.tlsSecret }}
  {% endif %}
  rules:
    {% for host in ingress.hosts %}
    - host: {{ host }}
      http:
        paths:
          {% for path in ingress.paths %}
          - path: {{ path }}
            pathType: Prefix
            backend:
              service:
                name: {{ name }}
                port:
                  number: {{ ingress.port or ports[0] }}
          {% endfor %}
    {% endfor %}
{% endif %}
{% if settings.httpRoute %}
{% set route = settings.httpRoute %}
---
# The API server's defaults are written out, or they would show as changes to these lists.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ name }}
  namespace: {{ release.namespace }}
  labels: {{ labels }}
spec:
  parentRefs:
    - group: gateway.networking.k8s.io
      kind: Gateway
      name: {{ route.gateway }}
      {% if route.gatewayNamespace %}
      namespace: {{ route.gatewayNamespace }}
      {% endif %}
      {% if route.listener %}
      sectionName: {{ route.listener }}
      {% endif %}
  hostnames: {{ route.hosts }}
  rules:
    - matches:
        {% for path in route.paths %}
        - path:
            type: PathPrefix
            value: {{ path }}
        {% endfor %}
      backendRefs:
        - group: ""
          kind: Service
          name: {{ name }}
          port: {{ route.port or ports[0] }}
          weight: 1
{% endif %}
