# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# reset [--forget]: takes the cluster's state off this host. With --forget, also stops its services and drops its mark.
mark meanwhile
if command -v kubeadm >/dev/null && systemctl start containerd 2>/dev/null; then
  # With no credentials, kubeadm leaves the members of etcd alone, and waits for no API server.
  rm -f /etc/kubernetes/admin.conf
  detached kubeadm reset --force --cri-socket unix:///run/containerd/containerd.sock
fi
# etcd may have written again after kubeadm emptied its folder.
rm -rf /var/lib/etcd/member "$state/hooks" "$state/in-use" "$state/roster.json"
[ "${1:-}" = --forget ] || exit 0

for unit in kubelet deployer-registry containerd; do
  systemctl --quiet disable --now $unit 2>/dev/null || true
done
rm -rf /etc/cni/net.d /etc/deployer /var/lib/deployer-registry "$state"
