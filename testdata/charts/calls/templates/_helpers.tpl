{{ define "shout" }}{{ upper . }}{{ end }}{{ define "absent" }}{{ .absent }}{{ end }}
