-- A folder of CSV files on the fund's own disk.
CREATE TABLE candles (
  `minute` STRING,
  `open` DECIMAL(10, 2),
  high DECIMAL(10, 2),
  low DECIMAL(10, 2),
  `close` DECIMAL(10, 2),
  volume INT
) WITH ('connector' = 'filesystem', 'path' = 'candles', 'format' = 'csv');

-- A candle for each minute of the block trades in one share. Only those leave the exchange.
INSERT INTO candles
SELECT
  DATE_FORMAT(window_start, 'HH:mm'),
  FIRST_VALUE(price), MAX(price), MIN(price), LAST_VALUE(price), SUM(shares)
FROM TUMBLE(TABLE trades, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
WHERE symbol = 'ACME' AND shares > 900
GROUP BY window_start, window_end;
