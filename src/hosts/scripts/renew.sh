# shellcheck shell=sh disable=SC2154  # prelude.sh and pods.sh run first.
# renew SECONDS CERTIFICATE...: renews certificates, and restarts what has read them. It needs no API server.
seconds=$1
shift
note_due renewal
kubelet=/var/lib/kubelet/pki
if [ -f "$scratch/kubelet.pem" ]; then
  # The kubelet rotates its certificate by moving this link.
  install -m 600 "$scratch/kubelet.pem" $kubelet/kubelet-client-deployer.pem
  ln -sf $kubelet/kubelet-client-deployer.pem $kubelet/kubelet-client-current.pem
fi
# The kubelet signs this one itself, whenever it is missing.
rm -f $kubelet/kubelet.crt $kubelet/kubelet.key
for certificate; do
  detached kubeadm certs renew "$certificate" --config "$scratch/kubeadm.yaml"
done
sync
systemctl restart kubelet
if [ $# -gt 0 ]; then
  note_components
  for name in $(components | tac); do
    old=$(running "$name")
    [ -n "$old" ] || continue
    ctr --namespace k8s.io tasks kill "$old" 2>/dev/null || true
    for _ in $(seq 15); do
      [ "$(running "$name")" = "$old" ] || continue 2
      sleep 1
    done
    ctr --namespace k8s.io tasks kill --signal SIGKILL "$old" 2>/dev/null || true
  done
  # This ends the pause that the kubelet makes before it restarts a container which has failed before.
  systemctl restart kubelet
  for name in $(components); do
    await_new "$name" "$seconds" 0
  done
fi
rm -f "$state/due/renewal"
