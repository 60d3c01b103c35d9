# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# kernel: loads the modules that Kubernetes needs, and writes the listed settings.

# They may be built in, so only the features tell whether this worked.
[ -e /proc/sys/net/bridge ] || modprobe br_netfilter || true
grep -qw overlay /proc/filesystems || modprobe overlay || true
grep -qw overlay /proc/filesystems || fail "the kernel has no overlay file system"

while read -r path value; do
  [ -e "/proc/sys/$path" ] || fail "the kernel has no setting $path"
  printf '%s\n' "$value" >"/proc/sys/$path"
done <"$scratch/settings"
