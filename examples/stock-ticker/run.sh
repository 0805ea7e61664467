#!/bin/bash
# An exchange shares its trades, and a fund writes candles of one share to a file.
# shellcheck source=examples/lib/nodes.sh
source "$(dirname "$0")/../lib/nodes.sh"

federation exchange fund
at exchange sql "$example/trades.sql"
meanwhile fund sql "$example/fund.sql" --on fund --from start
charting=$!

# An INSERT returns when its input has ended and every result is written.
at exchange sql "$example/exchange.sql" --on exchange --from start
at exchange publish trades --close < /dev/null
wait "$charting"

cat candles/*.csv
sliver trades exchange fund
