/* km
description: Add the flow's rows to the target, or replace its contents with them.
options:
  truncate: {type: bool, help: "Replace the contents of the target, or of its slice"}
removes: '{{ .Options.truncate }}'
repeatable: false
grain: '{{ if .Journal }}any{{ else }}key{{ end }}'
streams: '{{ not .Reload }}'
*/

-- DELETE, unlike TRUNCATE, lets readers go on seeing the old rows until the commit.
-- step: empty when=truncate counts=deleted if=in_steps
{{ if not .Target.Empty }}
DELETE FROM {{ .Target }} s
WHERE {{ include "replaced" . }}
{{ end }}

-- A reload reads rows that earlier runs have added, so it adds only the copies that the target lacks.
-- step: insert pipe=target counts=inserted
{{ if include "swaps" . }}
{{ else if and .Reload (not .Target.Empty) }}
{{ $identity := or .Key (cols "not (ignore or unsteady)") (cols "not (ignore or new)") }}
SELECT {{ .Columns | each "s.{col}" | join ", " }}
FROM (
  SELECT s.*, row_number() OVER (PARTITION BY s.km__hash{{ dialect.AnyOrder }}) AS km__copy
  FROM (SELECT s.*, {{ fingerprint "s" $identity }} AS km__hash FROM {{ .Flow }} s{{ with .Unread }} WHERE s.{{ . }} = 0{{ end }}) s
) s
LEFT JOIN (
  SELECT km__hash, count(*) AS km__copies
  FROM (SELECT {{ fingerprint "t" $identity }} AS km__hash FROM {{ .Target }} t WHERE {{ .Slice }}) t
  GROUP BY km__hash
) t ON t.km__hash = s.km__hash
WHERE s.km__copy > coalesce(t.km__copies, 0)
{{ with .Unread }}UNION ALL SELECT {{ names $.Columns }} FROM {{ $.Flow }} s WHERE s.{{ . }} = 1{{ end }}
{{ else }}
SELECT {{ names .Columns }} FROM {{ .Flow }} s
{{ end }}

-- step: count counts=query if=swaps
SELECT (SELECT count(*) FROM {{ .Flow }} s) AS inserted, (SELECT count(*) FROM {{ .Target }} s WHERE {{ include "replaced" . }}) AS deleted

-- A MERGE deletes only the rows that it matches, so the old ones are matched by a hash: of their key, or else of
-- anything that spreads them over a few thousand groups. The slice's names have to stay the target's alone.
-- step: swap if=swaps replaces=empty,insert
{{ $hash := fingerprint "s" (or .Key (first .Columns)) }}{{ if not .Key }}{{ $hash = print "substr(" $hash ", 1, 3)" }}{{ end }}
{{ $names := list }}{{ range $i, $c := .Columns }}{{ $names = append $names (print "km__" $i) }}{{ end }}
MERGE INTO {{ .Target }} s
USING (
  SELECT 1, 'new ' || {{ $hash }}, {{ names .Columns }} FROM {{ .Flow }} s
  UNION ALL SELECT 0, km__hash, {{ .Columns | each "NULL" | join ", " }}
  FROM (SELECT DISTINCT {{ $hash }} AS km__hash FROM {{ .Target }} s WHERE {{ include "replaced" . }}) s
) n (km__new, km__hash, {{ join ", " $names }})
ON n.km__hash = {{ $hash }} AND {{ .Slice }}
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED AND n.km__new = 1 THEN INSERT ({{ names .Columns }}) VALUES (n.{{ join ", n." $names }})

-- Not blank if the old rows have to go in the statement that brings the new ones.
-- fragment: swaps
{{ if and .Options.truncate (not .Target.Empty) }}{{ include "at_once" . }}{{ end }}

-- Holds for a stored row s that a truncate removes. With a key, the row of a key whose new row was rejected stays.
-- fragment: replaced
{{ .Slice }}
{{ if .Key }}
  AND NOT EXISTS (
    SELECT 1 FROM {{ .Target }} t
    WHERE {{ matches "t" "s" .Key }}
      AND NOT EXISTS (SELECT 1 FROM {{ .Flow }} f WHERE {{ matches "f" "t" .Key }})
      AND NOT EXISTS (SELECT 1 FROM {{ .Missing }} m WHERE {{ matches "m" "t" .Key }}))
{{ end }}
