# Name your hosts below. Then make the bundle, and build the cluster:
#
#   deployer bundle create -f site.yaml --to site.tar --kube-version @VERSION@
#   deployer ensure-cluster -f site.yaml --bundle site.tar --kubeconfig-out admin.conf
apiVersion: deployer/v1
kind: Stack
name: site
cluster:
  ssh: {user: root}
  hosts:
    - {name: n1, address: 192.0.2.11, roles: [control-plane]}
    - {name: n2, address: 192.0.2.12, roles: [worker]}
  podSubnet: 10.244.0.0/16
  bundle:
    root:
@ROOT@    images:
@IMAGES@      # For several control planes. A `virtualAddress` also needs an image of keepalived.
      - docker.io/library/haproxy:3.2-alpine
steps:
  # A cluster needs a network plugin. Any other will do too.
  - name: flannel
    namespace: kube-flannel
    chart: flannel
    repo: https://flannel-io.github.io/flannel
    version: v0.27.4
    values: {podCidr: 10.244.0.0/16}
