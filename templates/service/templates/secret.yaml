{% from "_names.yaml" import name, labels, secret_keys %}
{% macro string_data() %}
stringData:
  {% for key in secret_keys %}
  {{ key }}: {{ settings.secretEnv[key] if key in settings.secretEnv else generate_password(key) }}
  {% endfor %}
{% endmacro %}
{% if secret_keys %}
apiVersion: v1
kind: Secret
metadata:
  name: {{ name }}-env
  namespace: {{ release.namespace }}
  labels: {{ labels }}
{{ string_data() }}
{% if settings.migration %}
---
# The migration runs before the Secret above is written, so it gets the new values in a copy that lasts while it runs.
apiVersion: v1
kind: Secret
metadata:
  name: {{ name }}-migration
  namespace: {{ release.namespace }}
  labels: {{ labels }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{ string_data() }}
{% endif %}
{% endif %}
