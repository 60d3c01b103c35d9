chart: {{ toJson .Chart }}
library: {{ toJson .Subcharts.helpers.Chart }}
release: {{ toJson .Release }}
files: {{ range $name, $_ := .Files }}{{ $name }} {{ end }}
greeting: {{ include "greeting" . }}
missing: "{{ .Chart.Annotations.absent }}{{ .Chart.Absent }}{{ .Release.Time }}"
types: |
  {{ range list . .Values .Chart .Release .Template .Files .Subcharts.helpers .Release.Revision }}{{ typeOf . }}, {{ end }}
methods: {{ list .Values.AsMap .Values.YAML (.Values.Table "helpers") (.PathValue "Release.Name") | toJson }}
