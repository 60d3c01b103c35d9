# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# restore REMINDER [IMAGE NAME PEER_URL]: installs the authorities that were sent along. With an image of etcd, it also
# makes the snapshot on standard input the data of a new etcd, whose only member is this host.
mark_attempt attempt
note_due "$1"
mkdir -p /etc/kubernetes
cp -r "$scratch/pki" /etc/kubernetes/
[ $# -gt 1 ] || exit 0

image=$2
work=/var/lib/etcd/restore
mkdir -p $work
chmod 700 /var/lib/etcd
cat >$work/etcd.db
# Clients must not take revisions that they saw after the backup for revisions of the restored data.
detached ctr --namespace k8s.io run --rm --fifo-dir "$scratch" --mount "type=bind,src=$work,dst=/restore,options=rbind:rw" \
  "$image" "deployer-restore-${scratch##*.}" etcdutl snapshot restore /restore/etcd.db --data-dir /restore/data \
  --name "$3" --initial-cluster "$3=$4" --initial-advertise-peer-urls "$4" --bump-revision 1000000000 --mark-compacted
mv $work/data/member /var/lib/etcd/
rm -rf $work
sync
