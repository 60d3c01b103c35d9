{{- with .Values.global }}{{ with .table }}
{{- $_ := set . "setShallow" true }}
{{- with .deep }}{{ $_ := set . "setDeep" true }}{{ end }}
{{- end }}{{ end }}
{{ toYaml .Values }}
