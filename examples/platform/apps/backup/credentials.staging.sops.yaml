apiVersion: v1
kind: Secret
metadata:
  name: backup
stringData:
  accessKey: ENC[AES256_GCM,data:qhtpzPmqnms6mm4Lb/RNdUUgSLCRS//EJF8=,iv:+ZLok9DuTjo7dMjglvflp5r6aVK7hhEze4ai5uO/jc0=,tag:rtfz+DTQ2K4mUz3Cqi8a3w==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBjSFlGbGJXSThseHk3L1BQ
        ZGswU3VmWkVxNHpzWmVTVG1aRzh3VnV5M1hFCkNYWms5aXdIRHpZa014a0F6RDNx
        U1N1akVDSXM0VHJyeWE3ZUJlQm4rY00KLS0tIHc1U0RVSU9BK08wR0dZNEtLcFA5
        TWFzVkoyNStaOFVqZTJYRG1HZUsxbG8KjcnNrw2LjVVzGzA/zAEjSCaRVhrZECTJ
        Zhu6kVZK5y5xT0RH1zrqa4Zi8ATXoqzkfhWMGS5/Aej+aQzXOvFIjQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-30T00:21:09Z"
  mac: ENC[AES256_GCM,data:mvQuZ03qOjzGEwig887FYXpST6tl04fi69LWx0UASk/CrNYIT3VrS2wFiBp+tFJd/7vXQjtgowGH4S0DKNLW8RwGoZ7UqAkczsVD4Gsau+oEBIa0Ss8HBmxo/f4BL38eF7jmxQHyHs8fYGzF5YBQKCqtpLaiutkqqK7ZqJaSa4Q=,iv:V9dwgbTaOSwYyrLMmoasiPvu894EqNivFcveWR/EhJk=,tag:icJ/WSba/XDcOpEoX4OcFg==,type:str]
  version: 3.13.1
