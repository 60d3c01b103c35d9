replicationToken: ENC[AES256_GCM,data:FJ/u6zhmJHD2xP9Qx3LXkG9TizGQURZmCBjC,iv:jjNvc77LVQKmg+upEYh+Zwp7nMl2Pf3oa/nI38NLqFA=,tag:yuvpg/JRk4WAnWaKHFMSgA==,type:str]
license: ENC[AES256_GCM,data:1fJZHqFQ9r6DoVvMWUc75ghSLPMvMWc=,iv:lpca/nYutqxstvnar8T/zGoGtikX1741657p7tVTb7s=,tag:pJtea743GR1BezP+sMRmPQ==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSArckxZdWlwTm5WY0tuaTNq
        ek5sWFQxbG1iMUdWMXdqZUtGUlY0THllTUhjCmFFZXdBVVhkSWczaFh0ZjZIaGI0
        eDFrbUZ2QStwVFRBUzltcmtibDRyR0EKLS0tIHhudGhWbjI5VnE4ZnJ4TnNIYzBU
        RUdKMW5pUE9jdVp2KzRyU3I1M0FuZkEKb+5XJvIe3AjFleYIPCcWMg5hyL1q1i/u
        WLwkeWums9iCjrdG6PxjDgiki35ZFt0g+J45xr3hnKXjTkFkMw/b1w==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1d75s7eg4qxxvcyldt93he7xgcu6wfsj2r49t93794fuvv46dvudqmtsrtt
  lastmodified: "2026-12-30T00:21:08Z"
  mac: ENC[AES256_GCM,data:+xntMpFE+AoIkVHPQsuM2FpZnBhUiWMI/jXpa8fiGi/bYC5zIMt19vwgammQqoQlLHQ4qZ+5cX04Y3dvl4ny5MChnNaF+HBe1cTaRDGaAu3U0P33iZw139g+1ti8j+bzpdX06ulP7NuacjwHybZ5G+Eg6Fy9HhlzcqD+Pzo66Vg=,iv:LVMOyO8CXFqN5OawN2ZXhbphiS2btzTQUYnIx4kmweA=,tag:MIzJQZ7E8VHY8jONubgLlw==,type:str]
  unencrypted_suffix: _unencrypted
  version: 3.13.1
