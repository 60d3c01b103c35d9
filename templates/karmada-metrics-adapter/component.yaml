apiVersion: deployer/v1
kind: Component
name: karmada-metrics-adapter
version: 1.0.0
description: >-
  Karmada's metrics adapter, as the Deployment and Service PREFIX-metrics-adapter.
  PREFIX is the release's name if that contains "karmada", and otherwise NAME-karmada.
settings:
  image:
    type: string
    default: docker.io/karmada/karmada-metrics-adapter:v1.18.2
    description: The adapter's image. Give the version of your Karmada control plane.
  imagePullPolicy:
    type: string
    choices: [Always, IfNotPresent, Never]
    default: IfNotPresent
    description: When to pull the image.
  replicas:
    type: integer
    minimum: 0
    default: 1
    description: The number of pods.
  kubeconfigSecret:
    type: string
    optional: true
    description: >-
      The Secret whose key karmada.config is a kubeconfig for Karmada's API server.
      By default PREFIX-metrics-adapter-config.
  certsSecret:
    type: string
    optional: true
    description: The Secret with the keys ca.crt, karmada.crt and karmada.key. By default PREFIX-cert.
