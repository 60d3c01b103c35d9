apiVersion: deployer/v1
kind: Component
name: karmada-metrics-adapter
version: 1.1.0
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
  autoscaler:
    type: object
    optional: true
    description: A HorizontalPodAutoscaler, which then sets the number of pods in place of replicas.
    fields:
      minReplicas: {type: integer, minimum: 1, default: 1, description: The fewest pods.}
      maxReplicas: {type: integer, minimum: 1, description: The most pods.}
      cpu:
        type: integer
        minimum: 1
        default: 80
        optional: true
        description: The use of CPU to aim for, in percent of the request. Null leaves CPU out.
  env:
    type: map
    default: {}
    description: Environment variables, by name. Each is a text, or says where its value comes from.
    items:
      type: oneOf
      variants:
        - type: string
        - type: object
          exactlyOneOf: [secretKeyRef, configMapKeyRef, fieldRef]
          fields:
            secretKeyRef:
              type: object
              optional: true
              description: A key of a Secret that exists already.
              fields: &key
                name: &name {type: string, description: The object's name.}
                key: {type: string, description: The key.}
                optional: &optional {type: boolean, default: false, description: Whether pods start without it.}
            configMapKeyRef: {type: object, optional: true, fields: *key, description: A key of a ConfigMap.}
            fieldRef:
              type: object
              optional: true
              description: A field of the pod.
              fields:
                fieldPath: {type: string, description: "The field, such as status.podIP."}
  envFrom:
    type: list
    default: []
    description: Secrets and ConfigMaps whose keys all become variables.
    items:
      type: object
      exactlyOneOf: [secretRef, configMapRef]
      fields:
        secretRef: {type: object, optional: true, fields: &whole {name: *name, optional: *optional}, description: A Secret.}
        configMapRef: {type: object, optional: true, fields: *whole, description: A ConfigMap.}
        prefix: {type: string, optional: true, description: What to put before the name of each variable.}
  secretEnv:
    type: map
    secret: true
    keyPattern: "[-._a-zA-Z0-9]+"
    items: {type: string}
    default: {}
    description: Secret variables, by name. They go into the Secret PREFIX-metrics-adapter-env, and a change restarts the pods.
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
