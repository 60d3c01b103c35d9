domain: example.com
tenants: [acme, globex]
