apiVersion: v2
name: stale
version: 1.0.0
