{{- define "greeting" }}hello {{ .name }}{{ end }}
