# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# services {enable|restart}:UNIT...: makes units use the files that were written for them.
systemctl daemon-reload
for request; do
  unit=${request#*:}
  systemctl --quiet enable "$unit"
  if [ "${request%%:*}" = restart ] && ! systemctl restart "$unit"; then
    journalctl --unit "$unit" --lines 15 --no-pager --output cat >&2
    exit 1
  fi
  rm -f "$state/stale/$unit"
done
