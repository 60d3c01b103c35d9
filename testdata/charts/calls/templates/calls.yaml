required: {{ required "name is needed" .Values.name }} {{ required "false will do" false }} {{ required "so will 0" 0 }}
tpl: {{ tpl .Values.text . }}
scoped: {{ tpl .Values.defining . }} {{ include "shout" "after" }}
bare: {{ tpl "{{ .a }}" (dict "a" 1) }}
absent: {{ include "absent" dict | len }} {{ tpl "{{ .absent }}" dict | len }}
checksum: {{ include (print .Template.BasePath "/sibling.yaml") . | sha256sum }}
{{ with .Values.include }}{{ include . $ }}{{ end }}
