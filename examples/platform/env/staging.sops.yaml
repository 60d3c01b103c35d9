dbPassword: ENC[AES256_GCM,data:d2Ti9OgBhO9+88P+/WY/SRYs4tPfJoOKyEPY,iv:6I15i50/mwtCxK8nsW3A0dWxtkJ3P6iLJAg00YVyJBk=,tag:9TD1RZ8UdTGtyERcHlHPSg==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBLckVHdlk1WmVCTGx3OWxy
        QjdudlVIaW5TdVIxL3d0VlArWjF5ZUZYaTFVClJ5VEltV29wejhMU1ZFWER4YUhl
        TXRCRWpoRldUZVRRMzJRYTJ2aEEyUzgKLS0tIFpPSXZLSU5oYjVNTUFzMVN0NzJq
        TEU2UFJ6dEZyTkg2Rm1HYVd1MmNUZXcKZBSWWdNnyL7/LNpV/Kk//GwvX2qZENPT
        z/7JxI+VXKq0NjHZP1wRSPysOOcTR5bePh7md7Fde9r8ijBa/0ehdA==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  lastmodified: "2026-12-30T00:21:08Z"
  mac: ENC[AES256_GCM,data:sXt8MRIhn5cmYy5v81sC3n4CYB4mVJ8nf73H8YyApTv/6p4HDdQJl9/+3colN7cI+4jt475+ANYlRnkaJeqECDT/FwfBuiTRpWA7B3+4zBNypaMwpuQpKUbbmVAkGiXWpR2KmdZRnX/Kz/bfwwF2ia/tm2WuO2dn7S/eGwG/wwE=,iv:9U6NJjqiaTI2c9qX3mZWsa5XFUo067v9zi2ASydsLxU=,tag:fXuAeRMl3iQHX2RpxAfGag==,type:str]
  unencrypted_suffix: _unencrypted
  version: 3.13.1
