# The heading of the page.
greeting: Welcome

replicaCount: 2

image:
  repository: nginxinc/nginx-unprivileged
  # If empty, the Alpine image of the appVersion in Chart.yaml.
  tag: ""

service:
  type: ClusterIP
  port: 80

resources:
  requests:
    cpu: 0.05
    memory: 32Mi

podAnnotations: {}

# A Job that waits for the store after each install and upgrade.
storeCheck:
  enabled: true
  annotations: {}

# The subchart; charts/store/values.yaml has its other values.
store:
  enabled: true
