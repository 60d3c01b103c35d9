# shellcheck shell=sh disable=SC2154  # prelude.sh and pods.sh run first.
# take-back SECONDS: returns to the manifests and certificates that reconfigure.sh has put aside.
before=$state/before
[ -d "$before" ] || exit 0
note_components
cp -a "$before/pki" "$before/manifests" /etc/kubernetes/
rm -rf "$state/due"
cp -a "$before/due" "$state/"
sync
rm -rf "$before"
# With no API server the others have ended too, and the kubelet would wait before it tries them again.
systemctl restart kubelet
await_changed "$1"
