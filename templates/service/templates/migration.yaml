{% from "_names.yaml" import name, labels, secret_keys %}
{% if settings.migration %}
{% set migration = settings.migration %}
{% set secret_name = name ~ "-migration" %}
{% if not (migration.command or migration.args or migration.image) %}
{{ fail("`migration` needs a `command`, `args` or an `image`; otherwise it would start the app itself") }}
{% endif %}
{% set container = {
  "image": migration.image or settings.image,
  "command": migration.command or ([] if migration.image else settings.command),
  "args": migration.args,
  "resources": migration.resources or settings.resources,
} %}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ name }}-migration
  namespace: {{ release.namespace }}
  labels: {{ labels }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # A Job that fails stays, with its logs, until the next run.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: {{ migration.retries }}
  template:
    metadata:
      labels:
        # With the app's name, the Service would send requests to this pod.
        app.kubernetes.io/name: {{ name }}-migration
        app.kubernetes.io/instance: {{ name }}
    spec:
      restartPolicy: Never
      {% include "_pod.yaml" %}
          {% for key, value in container | items if value %}
          {{ key }}: {{ value }}
          {% endfor %}
{% endif %}
