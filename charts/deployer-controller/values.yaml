image:
  # Required. `scripts/image` builds the image, and you push it to a registry of your own.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads, and the others wait to take over.
replicas: 2

# Loopback and link-local addresses that Stacks may connect to, each a host, HOST:PORT or a network.
allowSources: []
# How many Stacks to work on at once, not counting those that wait.
concurrency: 4
# How many MiB of downloads to keep.
cacheSize: 1024

# Gives Kubernetes's roles admin and edit the right to change Stacks, and view the right to see them. Whoever may create
# a Stack can act as any service account in its namespace, just as whoever may create a pod can.
aggregateRoles: true

# More environment variables, such as HTTPS_PROXY. Stacks cannot read them.
env: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  # One render may hold 384 MiB before it is stopped.
  limits: {memory: 1Gi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}
