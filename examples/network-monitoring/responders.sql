-- The response team's findings are a stream too, which any member can act on.
CREATE TABLE alerts (since TIMESTAMP(0), source STRING, refusals BIGINT, ports BIGINT);

-- Whoever is refused ten times in a minute. Only refusals leave the campus.
INSERT INTO alerts
SELECT window_start, source, COUNT(*), COUNT(DISTINCT port)
FROM TUMBLE(TABLE connections, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
WHERE verdict = 'refused'
GROUP BY window_start, window_end, source
HAVING COUNT(*) >= 10;
