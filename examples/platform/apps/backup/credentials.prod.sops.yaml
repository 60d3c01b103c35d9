apiVersion: v1
kind: Secret
metadata:
  name: backup
stringData:
  accessKey: ENC[AES256_GCM,data:oQyXiITQivUjx8bhbN7GgZI2AMRzIlA=,iv:BZMZmowoWdXTWc9b6AcImgjJisvQuTw/rymhuKUo6BY=,tag:Ea0DnYuHse9yT3vSgsxrNA==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAwMi9iSFU0VFlnd1ZHam1U
        YVZGZlFSTjFZTEFyK3ZJRTl1eFRSNVR5RjJrCjFGSmd4VnQ0bC95bG1pa0wzdTdZ
        VlYveW9UT2owZ0xLNTY2ZlhZQzhNVGcKLS0tIFpwL3ByNWE1eEt0czhuM2N0SWhu
        MDQxcUw4ZWZxYzkycXdXQ0lhc0U4MUUKgLX+X9Ug7kYsdgU0BGFxg1daeJmrIHjW
        kHnIxVnaFg1MMj0rep3qlXahqNQZyKyFmIO8AM4Igce09PJBdSC1Ig==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-30T00:21:08Z"
  mac: ENC[AES256_GCM,data:yrVOZiy9aBzoirpj7TWgc0FwunrPhNoPJGBLYaFwL9E+jVebEAJRSDeJyvpqwmPEoXogqROtGnwPIuZZ3lrs6Ik/mndbatpintDR++/lVOj5l4+DMubj5kRWJU2fK4UWnOGg7J68IIAdo3Ya50bj+Q3dUz64dbGQjmZ1UaQJNLg=,iv:DFYvoDcFVwGH+bQNLT26986GnsEEpYgVzrLPSh26Gfo=,tag:AznJiave5pYoz5Qae/rG5w==,type:str]
  version: 3.13.1
