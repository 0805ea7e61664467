# shellcheck shell=bash
# What the examples share: nodes on loopback, in a temporary folder that goes when the script ends.
set -euo pipefail
example=$(realpath "$(dirname "$0")")

# The command is $FRESHET, or else that of this checkout or archive, or else an installed one.
PATH=$example/../../target/release:$example/../..:$PATH
freshet=$(command -v "${FRESHET:-freshet}") || {
  echo "there is no ${FRESHET:-freshet}: run cargo build --release, or set FRESHET to the command" >&2
  exit 1
}
freshet=$(realpath "$freshet")

work=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null || true; wait; rm -r "$work"' EXIT
cd "$work"

# `at ENTITY COMMAND…` gives a command to that entity's node.
at() { "$freshet" "${@:2}" --dir "$1"; }

# `meanwhile ENTITY COMMAND…` does so in the background, and leaves the process's id in $!.
meanwhile() { "$freshet" "${@:2}" --dir "$1" & }

# `federation ENTITY…` starts a node for each. The first is the founder, and invites the others.
federation() {
  local entity said
  for entity; do
    if [ "$entity" = "$1" ]; then
      said=$(at "$entity" init --name "$entity" 2>&1)
    else
      said=$(at "$entity" join "$(at "$1" invite)" --name "$entity" 2>&1)
    fi || { echo "$said" >&2; exit 1; }
    mkfifo "$entity.out"
    "$freshet" node --dir "$entity" --listen /ip4/127.0.0.1/tcp/0 > "$entity.out" 2> "$entity.log" &
    read -r _ready < "$entity.out" || { cat "$entity.log" >&2; exit 1; }
  done
}

# `sliver STREAM OWNER READER` says how much of a stream has left its owner for a reader.
sliver() {
  local stored received
  stored=$(rows_in_status "$1" "$2")
  received=$(rows_in_status "$1" "$3")
  printf '\n%s received %s of the %s rows of %s.\n' "$3" "$received" "$stored" "$1"
}

# The first count on a stream's line: rows stored at its owner, and rows received elsewhere.
rows_in_status() {
  at "$2" status | sed -n "/^STREAM HERE/,/^$/s/^$1 [^0-9]*\([0-9]*\) row.*/\1/p"
}
