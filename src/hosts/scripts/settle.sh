# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# settle SECONDS UNIT...: fails unless each unit runs, and has run without a restart for that long.
seconds=$1
shift
for unit; do
  systemctl show --property InvocationID "$unit" >"$scratch/$unit"
done
sleep "$seconds"
for unit; do
  if ! systemctl --quiet is-active "$unit" ||
    [ "$(systemctl show --property InvocationID "$unit")" != "$(cat "$scratch/$unit")" ]; then
    journalctl --unit "$unit" --lines 15 --no-pager --output cat >&2
    fail "$unit does not stay up"
  fi
done
