{{- range list "**" "*" "conf/*" "conf/**.json" "conf/**/*.json" "conf/*.{txt,bin}" "conf/[a-c].*" "conf/[!a]*" "conf/?.json" "[" }}
{{ quote . }}: {{ range $name, $_ := $.Files.Glob . }}{{ $name }} {{ end }}
{{- end }}
get: {{ .Files.Get "conf/lines.txt" | quote }}
absent: {{ list (.Files.Get "no") (.Files.GetBytes "no") (.Files.Lines "no") (.Files.Get "values.yaml") | toJson }}
lines: {{ .Files.Lines "conf/lines.txt" | toJson }}
bytes: {{ .Files.GetBytes "conf/a.json" }}
binary: {{ .Files.Get "conf/data.bin" | b64enc }} {{ .Files.Get "conf/data.bin" | sha256sum }}
count: {{ len (.Files.Glob "conf/*") }} {{ if .Files.Glob "no/*" }}some{{ else }}none{{ end }}
ranged: {{ range $_, $bytes := .Files.Glob "conf/a.*" }}{{ toString $bytes | trim }}{{ end }}
config:
  {{- (.Files.Glob "conf/*.{txt,json}").AsConfig | nindent 2 }}
secrets:
  {{- (.Files.Glob "conf/*").AsSecrets | nindent 2 }}
nothing: {{ (.Files.Glob "no").AsConfig }}
