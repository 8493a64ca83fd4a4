-- Statements for a mapping that owns a slice of its target.

-- The rows outside the slice that meet .Condition. .Others holds the keys that their owners have given up.
-- step: outside
SELECT t.* FROM {{ .Stored }} t WHERE {{ fails .Slice }}{{ with .Condition }} AND {{ . }}{{ end }}
{{ with .Others }}AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list . "s" $.Key) }} WHERE {{ matches "s" "t" $.Key }}){{ end }}

-- Gives a row if the flow .Table has a key that one of the rows .Others has.
-- step: contested
SELECT 1 AS one FROM {{ .Table }} s WHERE EXISTS (SELECT 1 FROM {{ include "correlated" (list .Others "t" .Key) }} WHERE {{ matches "s" "t" .Key }}) FETCH FIRST 1 ROWS ONLY

-- Hands over the keys that the mapping is going to remove. A row of its flow .Present that cannot be read might be any key.
-- step: release
INSERT INTO {{ .Table }} ({{ names .Key }})
SELECT {{ names .Key }} FROM {{ .Missing }} m
WHERE NOT EXISTS (SELECT 1 FROM {{ .Present }} s WHERE km__fault IS NOT NULL OR NOT ({{ include "complete" .Key }}))

-- An IKM that does not match rows by key would leave a key that moves in both slices.
-- step: vacate
DELETE FROM {{ .Target }} t
WHERE EXISTS (SELECT 1 FROM {{ .Table }} s WHERE {{ matches "s" "t" .Key }}) AND EXISTS (SELECT 1 FROM {{ .Flow }} s WHERE {{ matches "s" "t" .Key }})

-- .Condition is another mapping's slice.
-- step: overlap assert
SELECT {{ literal .Value }} FROM {{ .Target }} t WHERE {{ .Slice }} AND {{ .Condition }} FETCH FIRST 1 ROWS ONLY
