apiVersion: v2
name: capabilities
version: 1.0.0
kubeVersion: ">= 1.25.0"
