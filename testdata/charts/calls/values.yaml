name: given
text: '{{ .Values.name }} {{ .Values.absent }}{{ include "shout" "inner" }}'
defining: '{{ define "shout" }}quiet{{ end }}{{ include "shout" . }}'
