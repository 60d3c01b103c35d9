# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# kubeadm ARGUMENT...: runs `kubeadm init` or `kubeadm join`, between the marks of an attempt and of a member.
mark_attempt attempt
cd "$scratch" || exit
detached kubeadm "$@" --config kubeadm.yaml
sync
mark member
