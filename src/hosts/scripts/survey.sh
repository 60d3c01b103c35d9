# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# survey ENDPOINT_HOST PROGRAM...: prints what there is to know about this host, as lines of a key and a value.
kubernetes=/etc/kubernetes

each() {
  sed "s/^/$1 /"
}

content() {
  [ ! -f "$2" ] || echo "$1 $(base64 -w 0 "$2")"
}

has_module() {
  [ -e "$2" ] || grep -qw "$1" /proc/filesystems || modprobe --dry-run "$1" 2>/dev/null
}

echo "platform $(uname -s)/$(uname -m)"
[ ! -d /run/systemd/system ] || echo "systemd yes"
tail -n +2 /proc/swaps | cut -d ' ' -f 1 | each swap
ip -o address 2>/dev/null | awk '{ sub("/.*", "", $4); print "address", $4, $2 }'
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(".*:", "", $2); print "port", $2 }'
data=/var/lib/containerd
[ -d $data ] || data=/var/lib
df -Pk $data | awk 'NR == 2 { print "free", $4 }'
has_module overlay /sys/module/overlay || echo "lacks overlay"
has_module br_netfilter /proc/sys/net/bridge || echo "lacks br_netfilter"

for path in $kubernetes/kubelet.conf $kubernetes/bootstrap-kubelet.conf $kubernetes/admin.conf \
  $kubernetes/pki/apiserver.crt $kubernetes/pki/etcd/server.crt $kubernetes/manifests/kube-apiserver.yaml \
  $kubernetes/manifests/etcd.yaml; do
  [ ! -e "$path" ] || echo "state $path"
done
etcd_data | each state
content mark "$state/mark.json"
content roster "$state/roster.json"
[ ! -e "$state/in-use" ] || echo "in-use yes"
find "$state/hooks" -type f 2>/dev/null | sed 's|.*/||' | each hook
content ca $kubernetes/pki/ca.crt
content etcd-ca $kubernetes/pki/etcd/ca.crt
content registry-certificate /etc/deployer/registry.crt
for certificate in "$kubernetes"/pki/*.crt "$kubernetes"/pki/etcd/*.crt /var/lib/kubelet/pki/kubelet.crt; do
  content certificate "$certificate"
done
for name in admin super-admin controller-manager scheduler; do
  sed -n 's/^ *client-certificate-data: //p' "$kubernetes/$name.conf" 2>/dev/null | each certificate
done
# The file also holds the key, which stays here.
sed -n '/BEGIN CERT/,/END CERT/p' /var/lib/kubelet/pki/kubelet-client-current.pem 2>/dev/null >"$scratch/kubelet.crt" || true
content kubelet-certificate "$scratch/kubelet.crt"
sed -n 's/^ *server: //p' $kubernetes/kubelet.conf 2>/dev/null | each kubelet-server
find "$state/due" -type f 2>/dev/null | sed 's|.*/||' | each due
[ ! -d "$state/before" ] || echo "unjudged change"
content etcd-manifest $kubernetes/manifests/etcd.yaml
content etcd-settings "$state/etcd-settings"
sed -n 's/^ *- --secure-port=//p' $kubernetes/manifests/kube-apiserver.yaml 2>/dev/null | each api-port
sed -n 's/^ *image: .*kube-apiserver:\([^@]*\).*/\1/p' $kubernetes/manifests/kube-apiserver.yaml 2>/dev/null | each api-server
sed -n 's/^ *- --etcd-servers=//p' $kubernetes/manifests/kube-apiserver.yaml 2>/dev/null | each etcd-servers
[ -z "$1" ] || getent ahosts "$1" | cut -d ' ' -f 1 | each endpoint
content network "$(find /etc/cni/net.d -name '*.conf' -o -name '*.conflist' -o -name '*.json' 2>/dev/null | sort | head -n 1)"

shift
for program; do
  command -v "$program" | each program
done
