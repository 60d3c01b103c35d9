apiVersion: v1
kind: Namespace
metadata:
  name: job-record-sample
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: deployer.job.once
  namespace: job-record-sample
  labels:
    deployer/job: once
data:
  format: "1"
  digest: sha256:117e3f6cca72618c1f52c62d2170f39a20d3017cf25e77f1cf37fbf18df53828
