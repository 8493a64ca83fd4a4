-- Statements for rows that earlier runs rejected, and that wait in a table of kmrun's to be tried again.

-- A waiting row gives way to a newer row of its key.
-- step: supersede_by_key counts=superseded
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f
WHERE f.km__recycled > 0 AND EXISTS (
  SELECT 1 FROM {{ work "flow" }} s
  WHERE coalesce(s.km__recycled, 0) < f.km__recycled AND {{ matches "s" "f" .Key }}
  {{ range cols "time" }}AND (s.{{ . }} {{ if $.SameTime }}={{ else }}>={{ end }} f.{{ . }} OR f.{{ . }} IS NULL){{ end }}))

-- So it does if that row was read and then left out of the flow.
-- step: supersede_by_read counts=superseded
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f
WHERE f.km__recycled > 0 AND EXISTS (SELECT 1 FROM ({{ .Query }}) s WHERE {{ matches "s" "f" .These }}))

-- The keys that have left the source's own filter. One that is unique only inside it has rows on both sides.
-- step: left_filter
SELECT {{ names .These }} FROM {{ .Table }} s
WHERE NOT EXISTS (SELECT 1 FROM {{ .Others }} t WHERE {{ matches "t" "s" .These }})

-- A waiting row also gives way to itself, when the source is read again.
-- step: supersede_by_value counts=superseded
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f
WHERE f.km__recycled > 0 AND {{ fingerprint "f" .These }} IN (
  SELECT {{ fingerprint "s" .These }} FROM {{ work "flow" }} s WHERE s.km__recycled = 0))

-- step: keep_waiting
INSERT INTO {{ .Table }} ({{ names .These }})
SELECT {{ names .These }} FROM {{ work "rejected" }} WHERE km__recycled IS NOT NULL
