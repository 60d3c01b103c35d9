{{- with .Capabilities.KubeVersion }}
version: {{ .Version }} {{ .GitVersion }} {{ .Major }} {{ .Minor }}
{{- end }}
printed: {{ .Capabilities.KubeVersion }}
quoted: {{ quote .Capabilities.KubeVersion }}
json: {{ toJson .Capabilities.KubeVersion }}
has: {{ range list "apps/v1" "apps/v1/Deployment" "example.com/v1" "example.com/v1/Thing" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}
all: {{ join " " .Capabilities.APIVersions }}
listed: {{ has "v1" .Capabilities.APIVersions }} {{ len .Capabilities.APIVersions }}
helm: {{ semverCompare "~4.2" .Capabilities.HelmVersion.Version }}
lookup: {{ lookup "v1" "Secret" "default" "absent" | toJson }}
