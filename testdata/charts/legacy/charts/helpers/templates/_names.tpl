{{ define "name" }}library{{ end }}
{{ define "greeting" }}hello from {{ include "name" . }}{{ end }}
