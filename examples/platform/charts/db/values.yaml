image: registry.example/postgres:17
replicas: 1
maxConnections: 100
password: ""
replicationToken: ""
license: ""
