# shellcheck shell=sh
# Runs before each script, as root. Standard input starts with the files that go with the script.
state=/var/lib/deployer
scratch=$(mktemp -d /run/deployer.tmp.XXXXXX)
part=
trap 'rm -rf "$scratch" "$part"' EXIT
trap 'exit 1' HUP INT PIPE TERM

# A script outlives a run that is killed. The next run waits for this lock.
exec 8>>/run/deployer.busy
flock --shared 8

fail() {
  echo "$*" >&2
  exit 1
}

# Keeps a command from writing to the connection, so that it runs to its end although that breaks.
detached() {
  "$@" >"$scratch/log" 2>&1 </dev/null 8>&- || {
    status=$?
    tail -n 40 "$scratch/log" >&2
    exit $status
  }
}

# Records how far the host has come, with a mark that was sent along.
mark() {
  mkdir -p "$state"
  part=$state/.part
  cp "$scratch/$1" "$part"
  sync "$part"
  mv "$part" "$state/mark.json"
  sync "$state"
}

# Leaves reminders of work that has begun, for the next run in case this one is cut off.
note_due() {
  mkdir -p "$state/due"
  for reminder; do
    : >"$state/due/$reminder"
  done
  sync "$state/due"
}

etcd_data() {
  find /var/lib/etcd/ -mindepth 1 -maxdepth 1 ! -name lost+found 2>/dev/null || true
}

# What an unfinished attempt leaves is deleted by the next run. So data that a hook has mounted must not pass for it.
mark_attempt() {
  if [ -n "$(etcd_data)" ] && ! find "$state/due" -name 'restoring-*' 2>/dev/null | grep -q .; then
    rm -f "$state/mark.json"
    fail "/var/lib/etcd holds data that was not there when the host was checked"
  fi
  mark "$1"
}

# A file appears whole or not at all. One with a relative path lasts only as long as the script.
while read -r mode size sum path || fail "the connection was lost"; [ "$mode" != end ]; do
  case $path in /*) ;; *) path=$scratch/$path ;; esac
  mkdir -p "${path%/*}/"
  part=${path%/*}/.deployer-part
  (umask 077 && dd of="$part" bs=1M iflag=count_bytes,fullblock count="$size" status=none)
  [ "$(sha256sum <"$part")" = "$sum  -" ] || fail "$path did not arrive whole"
  chmod "$mode" "$part"
  mv -fT "$part" "$path"
done
