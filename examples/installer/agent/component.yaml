apiVersion: deployer/v1
kind: Component
name: agent
version: 1.0.0
description: An agent that reports to the shop's head office.
settings:
  image: {type: string, description: The agent's image.}
  site: {type: string, description: What the head office calls this site.}
  replicas: {type: integer, minimum: 1, default: 1, description: The number of pods.}
