# shellcheck shell=sh disable=SC2154  # prelude.sh and pods.sh run first.
# reconfigure SECONDS PART...: has kubeadm write those parts anew, and waits until the pods that changed stay up.
seconds=$1
shift
before=$state/before
pki=/etc/kubernetes/pki
mkdir -p "$state/due"
if [ ! -d "$before" ]; then
  rm -rf "$before.part"
  mkdir -m 700 "$before.part"
  cp -a "$manifests" "$pki" "$state/due" "$before.part"
  sync
  mv "$before.part" "$before"
fi
note_due "$@"
note_components

phase() {
  detached kubeadm init phase "$@" --config "$scratch/kubeadm.yaml"
}

# reissue NAME FILE: kubeadm does not replace a certificate that exists.
reissue() {
  rm -f "$pki/$2.crt" "$pki/$2.key"
  phase certs "$1"
}

for change; do
  case $change in
    api-names) reissue apiserver apiserver ;;
    control-plane) phase control-plane all ;;
    etcd)
      reissue etcd-server etcd/server
      reissue etcd-peer etcd/peer
      phase etcd local
      ;;
  esac
done
sync
await_changed "$seconds"
