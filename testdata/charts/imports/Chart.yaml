apiVersion: v2
name: imports
version: 1.0.0
dependencies:
  - name: giver
    version: 1.0.0
    condition: giver.enabled
    import-values:
      - data
      - {child: settings.ports, parent: net.ports}
      - {child: settings.more, parent: net.ports}
      - {child: settings.absent, parent: nothing}
