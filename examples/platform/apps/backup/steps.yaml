steps:
  - name: backup
    tags: {tier: data}
    yaml: credentials.${{ environment }}.sops.yaml
