# shellcheck shell=sh
# hold OWNER: keeps other runs off this host, for as long as lines arrive on standard input.
umask 077
exec 9>>/run/deployer.lock 8>>/run/deployer.busy
if ! flock --timeout 8 9; then
  echo "held $(cat /run/deployer.lock)"
  exit 0
fi
echo "$1" >/run/deployer.lock
flock --nonblock 8 || {
  echo busy
  flock --timeout 900 8 || { echo "a command of an earlier run is still at work after 15 minutes" >&2 && exit 1; }
}
exec 8>&-
rm -rf /run/deployer.tmp.*
echo ready
while [ -n "$(timeout 120 head -n 1)" ]; do :; done
