env:
  SMTP_LOGIN: ENC[AES256_GCM,data:8MTPAvD9a8MpHe2zt+Stu5tK,iv:noy1Wj7KtILwPWRAZKwVRsDKG+U/FeCI3d9B325L3lU=,tag:gGgGRoGPo9+ma8rgkPzBKg==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA3NFk5WkNNWmQ4dS9HQitD
        RXZqejFwM0RqUWVaSHVEZnBIb2NoYTZ3YVM0CkdQcVNQalZib3ZpZVVzdm9nc1RR
        T0JPSys4ck1EYjVrdFZEckNYaUVWN1UKLS0tIFRtZ0kybDQrbnJVTVgrZklSWUJV
        bzVBSTlXMXhMelhzOWdyRk01RFRQMTgKGQpWzhcH2vQCU+u0DTkgZs7c9R6xpZWj
        8XOb9cDIFlAiIR9F9k0LHeXZBZzJ7N8xuBsumseMYcoGF3WZpwP6TQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  lastmodified: "2026-12-30T00:30:00Z"
  mac: ENC[AES256_GCM,data:QqBLQ07kb2Fkaa9esWD2zJbZ6cEhZGu6fcNS2TFzNAQlLZXN9JTaOoBQOz0oNClLLtlyT5MVcotsK5tct419Hp4m/r856DrfYA09fhOXBXALYdAP6q6DMAvltArlZchyD89pxk0/mVv/vH194xIFL6BEospI2ouPXE/Hf62KXFY=,iv:jDz5eN0UL0WhbCV+VT99/JRs0oOniKJfppXnjIcYp1o=,tag:vwjuynrAxsa5VQuxKQ80pQ==,type:str]
  unencrypted_suffix: _unencrypted
  version: 3.13.1
