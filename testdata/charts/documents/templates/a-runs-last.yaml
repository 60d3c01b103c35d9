order: {{ .Values.order }} {{ .Values.absent }}
{{ .Values.extra }}
