apiVersion: deployer/v1
kind: Component
name: "NAME"
version: 0.1.0
description: A web server with one page.
# Templates see these as `settings.image` and so on. A setting with no default is required, unless it is `optional`.
settings:
  image:
    type: string
    default: docker.io/nginxinc/nginx-unprivileged:1.28-alpine
    description: The container image.
  replicas:
    type: integer
    minimum: 0
    default: 1
    description: The number of pods.
  token:
    type: string
    secret: true
    optional: true
    description: The value of the variable TOKEN. By default it is generated, and stays from one revision to the next.
