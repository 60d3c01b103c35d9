# helmfile's YAML is not Helm's.
templates:
  shared: &shared
    namespace: from-anchor
    version: "1"
    labels: {tier: 1, beta: yes}
values:
  - {words: [yes, no, on, y, true, True, ~], numbers: [0644, 0o17, 0x1F, 1_000, 1.10, 2.0, 1000000, 1.5e6], on: off}
  - {day: 2024-01-01, time: 2024-01-01T10:00:00+02:00, clock: 12:30, quoted: "2024-01-01"}
releases:
  - name: scalars
    namespace: own
    <<: *shared
    chart: ../chart
    version: 1.10
    installed: yes
    values: [values.yaml.gotmpl, {inline: [yes, 0644, 2024-01-01], n: 1}]
  - {name: "off", chart: ../chart, installed: no}
