-- A table with no connector is a stream, which every member can read.
CREATE TABLE trades (
  ts TIMESTAMP(3),
  symbol STRING,
  price DECIMAL(10, 2),
  shares INT,
  trade_id STRING,
  WATERMARK FOR ts AS ts
);
