apiVersion: deployer/v1
kind: Component
name: service
version: 1.1.0
description: >-
  Any Deployment with its Service, fit for the restricted Pod Security level.
  It can have secret variables, an Ingress or an HTTPRoute, an autoscaler and a migration.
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
    description: The number of pods. Null leaves it to an autoscaler of your own.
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
      memory:
        type: integer
        minimum: 1
        optional: true
        description: The use of memory to aim for, in percent of the request.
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
    description: Secret variables, by name. They go into the Secret NAME-env, and a change restarts the pods.
  generatedEnv:
    type: list
    items: {type: string, pattern: "[-._a-zA-Z0-9]+"}
    default: []
    description: Secret variables that get a generated password which stays, unless secretEnv gives them a value.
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
  ingress:
    type: object
    optional: true
    description: An Ingress that leads to the Service.
    fields:
      hosts: &hosts
        type: list
        description: The host names.
        items:
          type: string
          pattern: '(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?'
          description: A host name in lower case, with no scheme, port or path.
      paths: &paths
        type: list
        default: [/]
        description: The prefixes of the paths.
        items: {type: string, pattern: "/[!-~]*", description: A path that starts with a slash.}
      port: &port {type: integer, optional: true, description: The port of the Service. By default the first.}
      className: {type: string, optional: true, description: The IngressClass. By default that of the cluster.}
      tlsSecret: {type: string, optional: true, description: The Secret with a certificate for the hosts.}
      annotations: {type: map, items: {type: string}, default: {}, description: Annotations of the Ingress.}
  httpRoute:
    type: object
    optional: true
    description: An HTTPRoute of the Gateway API that leads to the Service.
    fields:
      gateway: {type: string, description: The name of the Gateway.}
      gatewayNamespace: {type: string, optional: true, description: "The namespace of the Gateway, if it is another."}
      listener: {type: string, optional: true, description: One listener of the Gateway. By default all that fit.}
      hosts: *hosts
      paths: *paths
      port: *port
  migration:
    type: object
    optional: true
    description: >-
      A Job that must succeed before the first install and before each upgrade.
      It has the variables and mounts of the new revision.
    fields:
      command: {type: list, items: {type: string}, default: [], description: Its entry point. By default that of the app.}
      args: {type: list, items: {type: string}, default: [], description: Its arguments.}
      image: {type: string, optional: true, description: Its image. By default that of the app.}
      resources: {type: map, optional: true, description: Its requests and limits. By default those of the app.}
      retries: {type: integer, minimum: 0, default: 0, description: How often to try again after a failure.}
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
