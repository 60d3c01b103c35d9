# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# endpoint URL: points this host's kubelet to another address of the API.
config=/etc/kubernetes/kubelet.conf
part=${config%/*}/.deployer-part
mkdir -p "$state/stale"
: >"$state/stale/kubelet"
(umask 077 && awk -v url="$1" '{ sub(/ server: .*/, " server: " url); print }' $config >"$part")
sync "$part"
mv "$part" $config
systemctl restart kubelet
rm "$state/stale/kubelet"
