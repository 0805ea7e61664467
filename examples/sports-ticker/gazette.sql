-- The local paper follows one match, and wants only its goals. Each brings the score so far.
SELECT
  TIMESTAMPDIFF(MINUTE, TIMESTAMP '2024-06-01 15:00:00', ts) + 1 AS `minute`,
  team, shirt,
  SUM(IF(team = 'Otters', 1, 0)) OVER so_far AS otters,
  SUM(IF(team = 'Herons', 1, 0)) OVER so_far AS herons
FROM plays
WHERE kind = 'goal' AND team IN ('Otters', 'Herons')
WINDOW so_far AS (ORDER BY ts ROWS UNBOUNDED PRECEDING);
