# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# etcd-servers URLS: points this host's API server to other members of etcd. The kubelet then restarts it.
manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
part=${manifest%/*}/.deployer-part
(umask 077 && awk -v urls="$1" '{ sub(/--etcd-servers=.*/, "--etcd-servers=" urls); print }' $manifest >"$part")
mv "$part" $manifest
