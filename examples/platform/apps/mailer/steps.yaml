steps:
  - name: mailer
    tags: {tier: web}
    component: service
    settingsFiles: [settings.sops.yaml]
    settings:
      image: registry.example/mailer:1.4.0
      env: {SENDER: "noreply@${{ vars.domain }}"}
