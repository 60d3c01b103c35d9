replicas: 3
maxConnections: 500
