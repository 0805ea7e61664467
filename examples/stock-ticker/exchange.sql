-- The exchange's own feed. A table with a connector is private: no other member can read it.
CREATE TABLE feed (n BIGINT, symbol STRING, jitter INT, shares INT) WITH (
  'connector' = 'datagen',
  'number-of-rows' = '30000',
  'rows-per-second' = '15000',
  'seed' = '1',
  'fields.n.kind' = 'sequence',
  'fields.symbol.values' = 'ACME,BOLT,CRUX,DUNE',
  'fields.jitter.min' = '-15',
  'fields.jitter.max' = '15',
  'fields.shares.min' = '1',
  'fields.shares.max' = '1000'
);

-- Five minutes of trading: a trade each 10 ms from 09:30, at prices that swing.
INSERT INTO trades
SELECT
  TIMESTAMP '2024-06-03 09:30:00' + n * INTERVAL '0.01' SECOND,
  symbol,
  CAST(ASCII(symbol) + 2 * SIN(n / 4000e0) + jitter / 100e0 AS DECIMAL(10, 2)),
  shares,
  CONCAT('T', CAST(n AS STRING))
FROM feed;
