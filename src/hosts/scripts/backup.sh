# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# backup ETCD_URL [FILE]: packs a snapshot of etcd with the files that were sent along, into FILE or to standard output.
pki=/etc/kubernetes/pki/etcd
image=$(sed -n 's/^ *image: *//p' /etc/kubernetes/manifests/etcd.yaml)
work=$state/backup.part
trap 'rm -rf "$scratch" "$work"' EXIT
umask 077
rm -rf "$work"
cp -r "$scratch/backup" "$work"
chmod 700 "$work"
mkdir "$work/pki/etcd"
cp $pki/ca.crt $pki/ca.key "$work/pki/etcd"
detached ctr --namespace k8s.io run --rm --net-host --fifo-dir "$scratch" \
  --mount "type=bind,src=$pki,dst=$pki,options=rbind:ro" --mount "type=bind,src=$work,dst=/backup,options=rbind:rw" \
  "$image" "deployer-backup-${scratch##*.}" etcdctl --endpoints "$1" \
  --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key snapshot save /backup/etcd.db
if [ $# = 1 ]; then
  tar -C "$work" -cf - backup.json pki etcd.db
else
  tar -C "$work" -cf "$work/all.tar" backup.json pki etcd.db
  mkdir -p "${2%/*}"
  sync "$work/all.tar"
  mv "$work/all.tar" "$2"
fi
