# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# created: deletes the files in the list `remove`, and keeps those in the list `keep` as the ones that we have made.
while read -r path; do
  rm -f "$path"
done <"$scratch/remove"
part=$state/.part
cp "$scratch/keep" "$part"
sync "$part"
mv "$part" "$state/created"
