{{- $name := printf "%s-store" .Release.Name }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" "" | b64dec }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  password: {{ coalesce .Values.password $kept (randAlphaNum 24) | toString | b64enc | quote }}
