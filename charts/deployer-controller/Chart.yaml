apiVersion: v2
name: deployer-controller
description: Keeps the stacks true that Stack resources describe, and repairs their drift
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
