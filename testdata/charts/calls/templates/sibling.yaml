sibling: {{ .Template.Name }}
