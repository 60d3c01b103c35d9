{{ toYaml .Values }}
printed: {{ .Values.big }} {{ typeOf .Values.big }}
