# Release templates, and the keys that are rendered for each release.
values: [{suffix: blue, metrics: {enabled: true}, tracing: {enabled: false}, logs: {}}]
commonLabels: {team: platform}
defaultInherit: everywhere
templates:
  everywhere:
    labels: {team: lost, kind: "{{ .Release.Name }}-app"}
    values: [{order: [everywhere]}]
  app:
    chart: ../chart
    namespace: "{{ .Release.Labels.team }}-{{ .Values.suffix }}"
    values: ["{{ .Release.Name }}.yaml.gotmpl"]
    valuesTemplate: [{name: "{{ .Release.Name }}", where: "{{ .Release.Namespace }}", order: [template]}]
    missingFileHandler: Debug
  always: {installed: true}
  never: {installed: false}
  deeper:
    inherit: [{template: app}]
    values: [{deeper: true}]
releases:
  - {name: web, inherit: [{template: deeper}], labels: {tier: front}, condition: metrics.enabled}
  - {name: "api-{{ .Values.suffix }}", inherit: [{template: app, except: [valuesTemplate]}], needs: [web]}
  - {name: tracing, chart: ../chart, condition: tracing.enabled}
  - {name: logs, chart: ../chart, condition: logs.enabled}
  - {name: computed, chart: ../chart, installedTemplate: '{{ eq .Values.suffix "green" }}'}
  - {name: false-does-not-undo-true, chart: ../chart, inherit: {template: always}, installed: false}
  - {name: before-the-switch, chart: ../chart, inherit: [{template: never}]}
  - {name: the-switch, chart: ../chart, inherit: [{template: never}], installed: true}
  - {name: after-the-switch, chart: ../chart, inherit: [{template: never}]}
