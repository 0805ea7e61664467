-- What the league shares: every pass, tackle, shot and goal of the day's matches.
CREATE TABLE plays (
  ts TIMESTAMP(0),
  team STRING,
  shirt INT,
  kind STRING,
  x INT,
  y INT,
  WATERMARK FOR ts AS ts
);
