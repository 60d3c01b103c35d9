# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# etcd: makes this host's certificates, and starts its member of etcd as a static pod.
for certificate in etcd-ca etcd-server etcd-peer etcd-healthcheck-client apiserver-etcd-client; do
  detached kubeadm init phase certs $certificate --config "$scratch/kubeadm.yaml"
done
detached kubeadm init phase etcd local --config "$scratch/kubeadm.yaml"
systemctl restart kubelet
