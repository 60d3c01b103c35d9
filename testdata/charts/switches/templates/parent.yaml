dependencies: {{ toJson .Chart.Dependencies }}
values: {{ toJson .Values }}
{{- range $name, $scope := .Subcharts }}
{{ $name }}: {{ $scope.Chart.Version }} {{ $scope.Values.colour }} {{ keys $scope.Subcharts | sortAlpha }}
{{- end }}
