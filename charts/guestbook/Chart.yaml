apiVersion: v2
name: guestbook
description: A web page with a store behind it, and a custom resource for its entries
type: application
version: 0.1.0
appVersion: "1.28"
kubeVersion: ">=1.25.0-0"
dependencies:
  - name: store
    version: 0.1.0
    condition: store.enabled
