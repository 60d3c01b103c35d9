# shellcheck shell=sh disable=SC2154  # prelude.sh and survey.sh run first.
# Goes on with the survey, and prints what kubeadm's preflight checks look at.
echo "cpus $(nproc)"
awk '$1 == "MemTotal:" { print "memory", int($2 / 1024) }' /proc/meminfo
release=$(uname -r)
echo "kernel $release"

configuration=
for path in /proc/config.gz "/boot/config-$release" "/usr/src/linux-$release/.config" /usr/src/linux/.config \
  "/usr/lib/modules/$release/config" "/usr/lib/ostree-boot/config-$release" "/usr/lib/kernel/config-$release" \
  "/usr/src/linux-headers-$release/.config" "/lib/modules/$release/build/.config"; do
  [ -n "$configuration" ] || [ ! -f "$path" ] || configuration=$path
done
if [ -z "$configuration" ]; then
  # kubeadm loads this module, which brings /proc/config.gz.
  modprobe --dry-run configs 2>/dev/null || echo "kernel-configuration absent"
elif gzip -cdf "$configuration" >"$scratch/configuration" 2>/dev/null; then
  echo "kernel-options $(sed -En "s/^CONFIG_($(cat "$scratch/options"))=[ym]\$/\\1/p" "$scratch/configuration" | tr '\n' ' ')"
fi

if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
  echo "controllers $(cat /sys/fs/cgroup/cgroup.controllers)"
elif [ -d /sys/fs/cgroup/memory ] || [ -d /sys/fs/cgroup/cpu ]; then
  echo "cgroup v1"
  echo "controllers $(awk '$4 == 1 { printf "%s ", $1 }' /proc/cgroups)"
fi

# Only a host that has yet to join is judged, and the kubelet takes a while to start.
[ -e "$kubernetes/kubelet.conf" ] || kubelet --version 2>/dev/null | cut -d ' ' -f 2 | each kubelet-version
for path in "$kubernetes/pki/ca.crt" "$kubernetes/manifests/kube-controller-manager.yaml" \
  "$kubernetes/manifests/kube-scheduler.yaml" /var/lib/etcd/lost+found; do
  [ ! -e "$path" ] || echo "leftover $path"
done
