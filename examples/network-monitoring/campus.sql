-- The firewall's log, followed as it grows and is rotated. It is private to the campus.
CREATE TABLE firewall (ts TIMESTAMP(0), source STRING, port INT, verdict STRING, account STRING) WITH (
  'connector' = 'filesystem',
  'path' = 'firewall.log',
  'format' = 'json',
  'source.monitor-interval' = '100 ms'
);

-- What the campus shares: the connections, but not whose they were.
CREATE TABLE connections (
  ts TIMESTAMP(0),
  source STRING,
  port INT,
  verdict STRING,
  WATERMARK FOR ts AS ts
);

INSERT INTO connections SELECT ts, source, port, verdict FROM firewall;
