dbPassword: ENC[AES256_GCM,data:TaoBdmHAiiAQ2LV1fztE11FtcGm6PA18,iv:N9DsiD4RrlqUhobqxaSVycsxZYZpM+ZGYv4R/QLxcaM=,tag:Psivg0f71E/vTkVYyv1jFA==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBiRXByelFLS1pBTENoV0NV
        ZGhrdWs0ZDBxbmU4cURlSHovK3NmUXc5SHhrCnY1RU14aDlBRmd6UlpqV2FaRE8x
        TjBLaUlqVTF6R28wM1JSUkcySHZ3UUkKLS0tIE81cCswT0hFWVc1THJlYnlrYmRs
        OGxQUDFqOElKK3FSTStVQUZoMGhjYVEKIRijYM1r/wlfmULyK0FDz8DNEzN85Q5f
        i+xpAogxlrIb53pkwNlO0VCFACWhQ2n2mROAgeO0ulwcgLNbyELWJQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  lastmodified: "2026-12-30T00:21:08Z"
  mac: ENC[AES256_GCM,data:hqzUIsZ7JTxzqmaV1RQY+T8OmgQithc5U0Tz7xSF8XBgkINQtW+WrDi/S8mmSsVfxugag7TyqZVDKz7yZqULL0NY9bLEJajUFFUxC8SiR7rG6nL73Te35xJcu2bXOL9nvvOAySIa/V7zC01F6W0sprZqcFbdEnw4NBq6IAKBifc=,iv:/aWGMoXi48FjcM+hAsve8tnDvZfCD1kd4ORJLcIcQ7E=,tag:KUO0/rLt+0ITMYB+OvkM9A==,type:str]
  unencrypted_suffix: _unencrypted
  version: 3.13.1
