replicationToken: ENC[AES256_GCM,data:isdo78t5jFeO2W3dROifZ628hCCZx8Lh,iv:535tVkhpUbDIphQKiY3/C9KLEGN32qZYfk7ueCZsXFQ=,tag:UDQ/6vP4i5Za6VgA6clUYg==,type:str]
license: ENC[AES256_GCM,data:1AHAIcRXmEEVmaDMSR19YGCIkuY=,iv:8tJg24fenh7jhm+vgDx6Rpm62fuoMTb33+g0Dg5cUmE=,tag:zOpA6C2Hx9tizMXYL8UKpQ==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBtd3NFVlluUzhPTUhpbGVo
        VlJVV0YxNWZnYk53YmM0K3FSN0Z2N1prK3hnCmpZNnFEWWpVSUFkM3laS0IzZ0Vu
        TFZUcUtzRjgzdFpuZzUxVFlnYmZJUGcKLS0tIHpxZisvUCtOTi9mdVQ1WXJmUXhR
        ZlBSTkNRUlZkM1BVK0JwRzFaT1BuT0UKjOijIRazgKvXRN7vkca8kQiYsTm1SMtg
        XodSxxWf2/2HCOQiSrXXseQZX/mjbMGi3plODxKgcsgOpFTBRvaS+A==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  lastmodified: "2026-12-30T00:21:08Z"
  mac: ENC[AES256_GCM,data:njj7Bc0vJm8HaYbzGF/3w4as5CCFbiR3u3RarBfabY7q/ODbZRRj1f5K4l6RUYvg4ZEfeQ71IBS9U0Bjsee9sjAku1VY2shfMBArJtIGlOAcwcVa7DJ3L8PM4OuliNNRSeIXDn6b33p8vDRNhvLeoQ7lkWp1E5xfF5zvzw/DKjE=,iv:FSaf2Tos0N5G9dX2Zp5J/ohT2ETElIxAUKZSEP/v61I=,tag:FgN9cj9MXhhflsWg80i9cg==,type:str]
  unencrypted_suffix: _unencrypted
  version: 3.13.1
