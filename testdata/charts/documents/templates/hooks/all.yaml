{{- range $kind, $hook := dict "Job" "post-install, PRE-UPGRADE" "Pod" "test" "ConfigMap" "test-success" "Secret" "crd-install" }}
---
kind: {{ $kind }}
metadata:
  annotations: {helm.sh/hook: {{ quote $hook }}, helm.sh/hook-weight: 5}
{{- end }}
