{{- $_ := set .Values.seen .Chart.Name true }}
chart: {{ .Chart.Name }} {{ .Chart.Version }} {{ .Chart.IsRoot }}
template: {{ .Template.Name }} in {{ .Template.BasePath }}
values: {{ toJson .Values }}
