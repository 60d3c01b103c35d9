image: valkey/valkey:8-alpine

# If empty, one is generated at the first install and then kept.
password: ""
