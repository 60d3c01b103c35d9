# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# reset [--forget]: takes the cluster's state off this host. With --forget, also stops its services and drops its mark.
mark meanwhile
units="deployer-vip deployer-proxy deployer-registry"
drop_in=/etc/systemd/system/kubelet.service.d/50-deployer.conf

# A host that is only a registry may have a containerd and an etcd that are not ours.
if [ -e $drop_in ] && command -v kubeadm >/dev/null; then
  units="kubelet containerd $units"
  systemctl start containerd || true
  # With no credentials, kubeadm leaves the members of etcd alone, and waits for no API server.
  rm -f /etc/kubernetes/admin.conf
  detached kubeadm reset --force --cri-socket unix:///run/containerd/containerd.sock
  # etcd may have written again after kubeadm emptied its folder.
  rm -rf /var/lib/etcd/member /var/lib/etcd/restore
  [ "${1:-}" != --forget ] || rm -rf /etc/cni/net.d
fi
rm -rf "$state/hooks" "$state/in-use" "$state/roster.json" "$state/unchecked" "$state/due" "$state/before" "$state/etcd-settings"
[ "${1:-}" = --forget ] || exit 0

for unit in $units; do
  systemctl --quiet disable --now "$unit" 2>/dev/null || true
done
rm -rf $drop_in /etc/deployer /var/lib/deployer-registry /var/lib/deployer-programs "$state"
