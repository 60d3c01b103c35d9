apiVersion: deployer/v1
kind: Component
name: service
version: 1.0.0
description: Any Deployment with its Service, fit for the restricted Pod Security level.
settings:
  image:
    type: string
    description: The container image.
  imagePullPolicy:
    type: string
    choices: [Always, IfNotPresent, Never]
    default: IfNotPresent
    description: When to pull the image.
  replicas:
    type: integer
    minimum: 0
    default: 1
    optional: true
    description: The number of pods. Null leaves it to an autoscaler.
  command:
    type: list
    items: {type: string}
    default: []
    description: Replaces the image's entry point.
  args:
    type: list
    items: {type: string}
    default: []
    description: Replaces the image's arguments.
  env:
    type: map
    items: {type: string}
    default: {}
    description: Environment variables, by name.
  ports:
    type: list
    default: [{name: http, port: 80, targetPort: 8080}]
    description: The ports of the Service. With none, there is no Service.
    items:
      type: object
      fields:
        port:
          type: integer
          minimum: 1
          maximum: 65535
          description: The port of the Service.
        targetPort:
          type: integer
          minimum: 1
          maximum: 65535
          optional: true
          description: The port of the container, if it is another.
        name:
          type: string
          optional: true
          description: The port's name. By default its protocol and number, such as tcp-80.
        protocol:
          type: string
          choices: [TCP, UDP, SCTP]
          default: TCP
          description: The port's protocol.
  serviceType:
    type: string
    choices: [ClusterIP, NodePort, LoadBalancer]
    default: ClusterIP
    description: How the Service is exposed.
  readinessProbe:
    type: map
    optional: true
    description: When a pod may get traffic, as a Kubernetes probe.
  livenessProbe:
    type: map
    optional: true
    description: When a container must be restarted, as a Kubernetes probe.
  startupProbe:
    type: map
    optional: true
    description: When a container has started, as a Kubernetes probe.
  secrets:
    type: list
    default: []
    description: Secrets to mount, read-only.
    items:
      type: object
      fields:
        name: {type: string, description: The Secret's name.}
        mountPath: {type: string, description: The folder that its keys appear in.}
        optional: {type: boolean, default: false, description: Whether pods start without it.}
  configMaps:
    type: list
    default: []
    description: ConfigMaps to mount, read-only.
    items:
      type: object
      fields:
        name: {type: string, description: The ConfigMap's name.}
        mountPath: {type: string, description: The folder that its keys appear in.}
        optional: {type: boolean, default: false, description: Whether pods start without it.}
  resources:
    type: map
    optional: true
    description: The container's requests and limits.
  serviceAccountName:
    type: string
    optional: true
    description: The pods' service account. Without one, they get no API token.
  runAsUser:
    type: integer
    minimum: 1
    default: 65532
    optional: true
    description: The user ID to run as. Null takes the image's, which must be a number other than 0.
  readOnlyRootFilesystem:
    type: boolean
    default: false
    description: Whether the container may write only to an empty /tmp.
