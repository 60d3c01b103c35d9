{% set prefix = release.name if "karmada" in release.name else release.name ~ "-karmada" %}
{% set name = prefix ~ "-metrics-adapter" %}
{% set labels = {"app.kubernetes.io/name": "karmada-metrics-adapter", "app.kubernetes.io/instance": release.name} %}
{% set secret_keys = settings.secretEnv | list %}
