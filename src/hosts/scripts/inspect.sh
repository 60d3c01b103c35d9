# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# inspect UNIT...: prints which of the listed files and kernel settings differ, and the state of units and images.
while read -r mode sum path; do
  [ -f "$path" ] && [ "$(stat -L -c %a "$path")" = "$mode" ] && [ "$(sha256sum <"$path")" = "$sum  -" ] ||
    echo "file $path"
  [ -e "$path" ] || [ -L "$path" ] || echo "absent $path"
done <"$scratch/files"

while read -r path value; do
  [ "$(tr '\t' ' ' 2>/dev/null <"/proc/sys/$path")" = "$value" ] || echo "setting $path"
done <"$scratch/settings"

for unit; do
  systemctl --quiet is-enabled "$unit" 2>/dev/null || echo "disabled $unit"
  systemctl --quiet is-active "$unit" || echo "stopped $unit"
  [ ! -e "$state/stale/$unit" ] || echo "stale $unit"
done

sed 's/^/created /' "$state/created" 2>/dev/null || true
find /var/lib/deployer-programs -mindepth 1 -maxdepth 1 2>/dev/null | sed 's/^/unpacked /'
[ ! -e "$state/unchecked" ] || echo "unchecked host"

if systemctl --quiet is-active containerd; then
  ctr --namespace k8s.io images list | awk 'NR > 1 { print "image", $1 "=" $3 }'
fi
