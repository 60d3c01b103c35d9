# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# unpack IMAGE FOLDER: copies the files of an image, for a service that has to run while containerd does not.
view=/run/deployer.image
ctr --namespace k8s.io images unmount --rm $view >/dev/null 2>&1 || true
mkdir -p $view "${2%/*}"
ctr --namespace k8s.io images mount "$1" $view >/dev/null
rm -rf "$2.part"
cp -a $view "$2.part"
ctr --namespace k8s.io images unmount --rm $view >/dev/null
mkdir -p "$2.part/run" "$2.part/etc"
: >"$2.part/etc/deployer.conf"
sync
mv "$2.part" "$2"
