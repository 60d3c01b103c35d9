# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# Functions for the scripts that restart the static pods of the control plane.
manifests=/etc/kubernetes/manifests

# Those that this host has, each after the ones that it needs.
components() {
  for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    [ ! -f "$manifests/$name.yaml" ] || echo "$name"
  done
}

containers() {
  label='labels."io.kubernetes'
  ctr --namespace k8s.io containers list --quiet \
    "$label.container.name\"==$1,$label.pod.namespace\"==kube-system,$label.pod.name\"~=\"^$1-\""
}

running() {
  containers "$1" >"$scratch/containers"
  ctr --namespace k8s.io tasks list | awk '$3 == "RUNNING" { print $1 }' | grep -Fxf "$scratch/containers" || true
}

# Notes what each component is now, so that `await_new` can tell what has replaced it.
note_components() {
  for name in $(components); do
    containers "$name" >"$scratch/$name.old"
    cp "$manifests/$name.yaml" "$scratch/$name.yaml"
  done
}

# await_new NAME SECONDS STEADY: waits until a new container of the component has run for STEADY seconds.
await_new() {
  deadline=$(($(date +%s) + $2 + $3)) seen='' since=0
  : >"$scratch/tries"
  while :; do
    new=$(running "$1" | grep -Fxvf "$scratch/$1.old" || true)
    [ "$new" = "$seen" ] || { seen=$new && since=$(date +%s); }
    [ -z "$new" ] || [ "$(date +%s)" -lt $((since + $3)) ] || return 0
    containers "$1" | grep -Fxvf "$scratch/$1.old" >>"$scratch/tries" || true
    # The kubelet has started it three times, and none has lasted.
    if [ "$(date +%s)" -ge "$deadline" ] || { [ -z "$new" ] && [ "$(sort -u "$scratch/tries" | wc -l)" -ge 3 ]; }; then
      log=$(find /var/log/pods/kube-system_"$1"-* -name '*.log' ! -empty -printf '%T@ %p\n' 2>/dev/null | sort -n | tail -n 1)
      [ -z "$log" ] || tail -n 5 "${log#* }" | cut -d ' ' -f 4- >&2
      fail "$1 does not stay up"
    fi
    sleep 1
  done
}

# await_changed SECONDS: waits for each component whose manifest has changed.
await_changed() {
  for name in $(components); do
    [ "$(cksum <"$manifests/$name.yaml")" = "$(cksum <"$scratch/$name.yaml")" ] || await_new "$name" "$1" 10
  done
}
