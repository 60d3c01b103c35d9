image: registry.example/app:2.1.0
host: ""
databaseUrl: ""
