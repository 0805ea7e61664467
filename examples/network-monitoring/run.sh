#!/bin/bash
# A campus shares its firewall's log, a response team finds attacks in it, and the campus blocks them.
# shellcheck source=examples/lib/nodes.sh
source "$(dirname "$0")/../lib/nodes.sh"

# `log SECOND SOURCE PORT VERDICT ACCOUNT` is a line of the log, so many seconds after two o'clock.
log() {
  printf '{"ts":"2024-06-03 02:%02d:%02d","source":"%s","port":%d,"verdict":"%s","account":"%s"}\n' \
    $(($1 / 60)) $(($1 % 60)) "${@:2}"
}

# The log from one second until before another: ten visitors a second, a mistake, and two attacks.
traffic() {
  for ((s = $1; s < $2; s++)); do
    for ((n = 1; n <= 10; n++)); do log "$s" "192.0.2.$n" 443 allowed "user$n"; done
    if ((s == 5)); then log "$s" 192.0.2.4 22 refused user4; fi
    if ((s >= 20 && s < 45)); then log "$s" 203.0.113.9 $((8000 + s)) refused ''; fi
    if ((s >= 70 && s < 100 && s % 2 == 0)); then log "$s" 198.51.100.7 22 refused root; fi
  done
}

# Prints the next lines of the client that follows the alerts.
show() {
  for ((n = 0; n < $1; n++)); do read -r line <&3; echo "$line"; done
}

federation campus responders
touch firewall.log
at campus sql "$example/campus.sql" --on campus --from start --name sharing --detach > /dev/null
at responders sql "$example/responders.sql" --on responders --from start --name watch --detach > /dev/null
meanwhile campus sql "$example/blocklist.sql" --on campus --from start
blocking=$!
exec 3< <(at responders sql --on responders --from start --format csv -e 'SELECT * FROM alerts')

# A minute's alerts come when the log reaches the next minute.
traffic 0 80 >> firewall.log
show 2

# The log is rotated in the middle of the second attack, and no line is lost or read twice.
mv firewall.log firewall.log.1
traffic 80 120 >> firewall.log
log 120 192.0.2.1 443 allowed user1 >> firewall.log
show 1

# A followed file has no end, so the streams are closed by hand.
at campus cancel sharing
at campus publish connections --close < /dev/null
at responders attach watch --format none
at responders publish alerts --close < /dev/null
wait "$blocking"
cat <&3

echo
cat blocklist/*
sliver connections campus responders
