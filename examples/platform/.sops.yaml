# Tells sops whom to encrypt for. This recipient is the example's public key: put your own here.
creation_rules:
  # In a Kubernetes object only the data is encrypted, so that a review still shows what the object is.
  - path_regex: credentials\..*\.sops\.yaml$
    encrypted_regex: ^(data|stringData)$
    age: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  - path_regex: \.sops\.yaml$
    age: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
stores:
  yaml:
    indent: 2
