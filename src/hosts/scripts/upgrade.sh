# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# upgrade ARGUMENT...: runs `kubeadm upgrade`, which also rewrites the kubelet's configuration.
confirmed() {
  echo y | "$@"
}
mkdir -p "$state/stale"
: >"$state/stale/kubelet"
detached confirmed kubeadm upgrade "$@" --config "$scratch/kubeadm.yaml"
# kubeadm leaves a copy of all of etcd's data there at each upgrade.
rm -rf /etc/kubernetes/tmp/kubeadm-backup-etcd-*
sync
