#!/bin/bash
# A league shares every play of its matches, and a local paper prints the goals of one as they fall.
# shellcheck source=examples/lib/nodes.sh
source "$(dirname "$0")/../lib/nodes.sh"

federation league gazette
at league sql "$example/plays.sql"
meanwhile gazette sql "$example/gazette.sql" --on gazette --from start
ticker=$!

# An INSERT returns when its input has ended and every result is written.
at league sql "$example/league.sql" --on league --from start
at league publish plays --close < /dev/null
wait "$ticker"

# The stream is closed, but its log can still be read from the start.
echo
at league sql "$example/standings.sql" --on league --from start --emit final
sliver plays league gazette
