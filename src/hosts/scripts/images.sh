# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# images NAME...: loads the image archive on standard input.
ctr --namespace k8s.io images import - >/dev/null

# With no registry to get them from again, the kubelet must not collect them.
for name; do
  ctr --namespace k8s.io images label "$name" io.cri-containerd.pinned=pinned >/dev/null
done
