-- Part of IKM append: a truncate and its insert as one statement, for a database without transactions.

-- step: count counts=query if=option:truncate,at_once,filled
SELECT (SELECT count(*) FROM {{ .Flow }} s) AS inserted, (SELECT count(*) FROM {{ .Target }} s WHERE {{ include "is_replaced" . }}) AS deleted

-- step: swap modifies=target if=option:truncate,at_once,filled replaces=empty,insert
-- A MERGE deletes only the rows that it matches, so the old ones are matched by a hash: of their key, or else of
-- anything that spreads them over a few thousand groups.
{{ $hash := fingerprint "s" (or .Key (first .Columns)) }}
{{ if not .Key }}{{ $hash = print "substr(" $hash ", 1, 3)" }}{{ end }}
-- The slice's condition has unqualified names, so the new rows' columns go by numbers.
{{ $names := list }}
{{ range $i, $c := .Columns }}{{ $names = append $names (print "km__" $i) }}{{ end }}
MERGE INTO {{ .Target }} s
USING (
  SELECT 1, 'new ' || {{ $hash }}, {{ names .Columns }} FROM {{ .Flow }} s
  UNION ALL SELECT 0, km__hash, {{ .Columns | each "NULL" | join ", " }}
  FROM (SELECT DISTINCT {{ $hash }} AS km__hash FROM {{ .Target }} s WHERE {{ include "is_replaced" . }}) s
) n (km__new, km__hash, {{ join ", " $names }})
ON n.km__hash = {{ $hash }} AND {{ .Slice }}
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED AND n.km__new = 1 THEN INSERT ({{ names .Columns }}) VALUES (n.{{ join ", n." $names }})
