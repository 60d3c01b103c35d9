apiVersion: v2
name: store
description: One Valkey server that keeps its data in memory
version: 0.1.0
appVersion: "8"
