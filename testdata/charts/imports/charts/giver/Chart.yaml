apiVersion: v2
name: giver
version: 1.0.0
