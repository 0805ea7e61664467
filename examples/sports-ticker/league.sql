-- The tracking system in the grounds, which is private to the league.
CREATE TABLE tracking (n INT, team STRING, shirt INT, luck INT, x INT, y INT) WITH (
  'connector' = 'datagen',
  'number-of-rows' = '5400',
  'rows-per-second' = '1800',
  'seed' = '1',
  'fields.n.kind' = 'sequence',
  'fields.team.values' = 'Otters,Herons,Pikes,Voles',
  'fields.shirt.min' = '2',
  'fields.shirt.max' = '11',
  'fields.luck.min' = '1',
  'fields.luck.max' = '500',
  'fields.x.min' = '0',
  'fields.x.max' = '105',
  'fields.y.min' = '0',
  'fields.y.max' = '68'
);

-- Ninety minutes from three o'clock, with a play each second.
INSERT INTO plays
SELECT
  TIMESTAMP '2024-06-01 15:00:00' + n * INTERVAL '1' SECOND,
  team, shirt,
  CASE WHEN luck = 1 THEN 'goal' WHEN luck <= 6 THEN 'shot' WHEN luck <= 60 THEN 'tackle' ELSE 'pass' END,
  x, y
FROM tracking;
