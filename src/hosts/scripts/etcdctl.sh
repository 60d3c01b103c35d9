# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# etcdctl ARGUMENT...: asks this host's member of etcd, with the etcdctl in its image.
pki=/etc/kubernetes/pki/etcd
image=$(sed -n 's/^ *image: *//p' /etc/kubernetes/manifests/etcd.yaml)
ctr --namespace k8s.io run --rm --net-host --fifo-dir "$scratch" --mount "type=bind,src=$pki,dst=$pki,options=rbind:ro" \
  "$image" "deployer-etcdctl-${scratch##*.}" etcdctl --write-out json --command-timeout 8s \
  --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key "$@" </dev/null
