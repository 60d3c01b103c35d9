values: [{a: {b: {c: deep}, none: null}, list: [1, {k: v}]}]
releases:
  - {name: functions, chart: ../chart, values: [values/all.yaml.gotmpl, values/later.yaml.gotmpl]}
