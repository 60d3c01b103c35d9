# shellcheck shell=sh disable=SC2154  # prelude.sh runs first.
# hook ID SECONDS INTERPRETER...: runs the script that was sent along, and remembers that it has succeeded.
id=$1 seconds=$2
shift 2
run() (
  # The hook's environment may have any name, PATH included, so nothing is looked up after it.
  set -- "$(command -v timeout)" --verbose --kill-after 10 "$@" "$scratch/script"
  # shellcheck source=/dev/null
  . "$scratch/environment"
  "$@"
)
detached run "$seconds" "$@"
mkdir -p "$state/hooks"
: >"$state/hooks/$id"
