-- The campus turns the alerts into a file of JSON Lines, for its firewall.
CREATE TABLE blocklist (source STRING, reason STRING)
WITH ('connector' = 'filesystem', 'path' = 'blocklist', 'format' = 'json');

INSERT INTO blocklist SELECT source, IF(ports > 5, 'port scan', 'password guessing') FROM alerts;
