{% set name = release.name %}
{% set labels = {"app.kubernetes.io/name": release.name, "app.kubernetes.io/instance": release.name} %}
{% set secret_keys = ((settings.secretEnv | list) + settings.generatedEnv) | unique(case_sensitive=true) | sort(case_sensitive=true) %}
