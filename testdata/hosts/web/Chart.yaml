apiVersion: v2
name: web
version: 1.0.0
description: A web server, and a hook that fetches its page through DNS and a Service
