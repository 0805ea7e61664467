-- An updating result: any play may change a team's row, and its place.
SELECT
  team,
  COUNT(*) FILTER (WHERE kind = 'goal') AS goals,
  COUNT(*) FILTER (WHERE kind IN ('goal', 'shot')) AS shots,
  COUNT(*) FILTER (WHERE kind = 'pass') AS passes
FROM plays
GROUP BY team
ORDER BY goals DESC, shots DESC;
