-- Statements for rows that earlier runs rejected, and that wait in a table of kmrun's to be tried again.

-- The waiting rows in .Others, or those that wait for one of .Reasons, or else all.
-- The stored km__recycled only orders them: a new row gets one less than the least, so that no other has to be changed.
-- step: waiting_rows
SELECT {{ names .These }}, km__recycled - (SELECT min(km__recycled) FROM {{ .Table }}) AS km__recycled, km__row FROM {{ .Stored }} w
{{ with .Others }}WHERE km__row IN (SELECT km__row FROM {{ . }}){{ end }}
{{ range .Reasons }}WHERE km__reasons LIKE {{ literal (print "%" .Token "%") }}{{ end }}


-- Which waiting rows have to go through the flow.

-- step: count_waiting
SELECT km__reasons AS reasons, count(*) AS total FROM {{ .Table }} GROUP BY km__reasons

-- The rows that still break the rule .Reasons, with the length of its token.
-- step: still_broken
{{ with first .Reasons }}SELECT km__waited, -{{ len .Token }}, {{ ternary 1 0 (eq .Severity "error") }} FROM ({{ $.Query }}) f WHERE {{ $.Condition }}{{ end }}

-- The waiting rows for which .Tables, made by still_broken, do not account for every reason. It is no join, since a
-- database expects few rows of those queries and would go through them once for each waiting row.
-- step: unbroken
SELECT km__row FROM (
  SELECT km__row, length(km__reasons) - 1 AS km__unexplained, 0 AS km__rejects FROM {{ .Table }}
  {{ range .Tables }}UNION ALL {{ . }}
  {{ end }}
) w GROUP BY km__row HAVING max(km__rejects) = 0 OR sum(km__unexplained) <> 0

-- Rows with one key, .These, are judged together. .Others has the new rows, which call that key .Passed.
-- step: due
{{ $unbroken := print .Stored " w WHERE km__row IN (SELECT km__row FROM " (work "unbroken") ")" }}
SELECT km__row, km__reasons FROM {{ $unbroken }}
{{ if .These }}
{{ $keys := print "(SELECT " (names .These) " FROM " $unbroken " UNION ALL SELECT " (names .Passed) " FROM " .Others " s)" }}
UNION SELECT km__row, km__reasons FROM {{ .Stored }} w WHERE EXISTS (
  SELECT 1 FROM {{ include "correlated" (list $keys "s" .These) }}
  WHERE {{ matches "s" "w" .These }})
{{ end }}


-- Which of those give way.

-- A waiting row gives way to a newer row of its key.
-- step: supersede_by_key counts=superseded
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f
WHERE f.km__recycled > 0 AND EXISTS (
  SELECT 1 FROM {{ include "correlated" (list (work "flow") "s" .Key (cols "time") "km__recycled") }}
  WHERE coalesce(s.km__recycled, 0) < f.km__recycled AND {{ matches "s" "f" .Key }}
  {{ range cols "time" }}AND (s.{{ . }} {{ if $.SameTime }}={{ else }}>={{ end }} f.{{ . }} OR f.{{ . }} IS NULL){{ end }}))

-- So it does if that row was read and then left out of the flow.
-- step: supersede_by_read counts=superseded
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f
WHERE f.km__recycled > 0 AND EXISTS (SELECT 1 FROM {{ include "correlated" (list (print "(" .Query ")") "s" .These) }} WHERE {{ matches "s" "f" .These }}))

-- The keys that have left the source's own filter. One that is unique only inside it has rows on both sides.
-- step: left_filter
SELECT {{ names .These }} FROM {{ .Table }} s
WHERE NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Others "t" .These) }} WHERE {{ matches "t" "s" .These }})

-- A waiting row also gives way to itself, when the source is read again.
-- step: supersede_by_value counts=superseded
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f
WHERE f.km__recycled > 0 AND {{ fingerprint "f" .These }} IN (
  SELECT {{ fingerprint "s" .These }} FROM {{ work "flow" }} s WHERE s.km__recycled = 0))


-- What the checks have found.

-- The rejects that can wait, with the rules that .Others has for them. km__same is 1 for a row that waits already, for the same
-- rules and with the same values of .These. A run with periods renumbers its earlier rejects, so those are logged again.
-- step: judge
SELECT r.km__row, r.km__waited, e.km__reasons,
{{ if .Stored }}
  CASE WHEN {{ with .These }}{{ differs "r" "w" . }} THEN 0 WHEN {{ end }}w.km__reasons = e.km__reasons AND w.km__run <> {{ literal .RunID }} THEN 1 ELSE 0 END AS km__same,
  r.km__recycled - 1 + (SELECT coalesce(min(km__recycled), 1) FROM {{ .Table }}) AS km__age,
  r.km__row + (SELECT coalesce(max(km__row), 0) FROM {{ .Table }}) AS km__number
{{ else }}
  0 AS km__same, 0 AS km__age, r.km__row AS km__number
{{ end }}
FROM {{ work "rejected" }} r
JOIN (
  SELECT km__row, CAST(',' {{ range .Reasons }}
    || coalesce(max(CASE WHEN km_check = {{ literal .Name }} AND km_severity = {{ literal .Severity }} THEN {{ literal .Token }} END), '')
    {{- end }} AS {{ type "text" }}) AS km__reasons
  FROM {{ .Others }} WHERE km_run_id = {{ literal .RunID }} GROUP BY km__row
) e ON e.km__row = r.km__row
{{ with .Stored }}LEFT JOIN {{ . }} w ON w.km__row = r.km__waited{{ end }}
WHERE r.km__recycled IS NOT NULL

-- step: log_new
INSERT INTO {{ .Table }} ({{ names .These }})
SELECT {{ names .These }} FROM {{ .Others }} e WHERE NOT EXISTS (SELECT 1 FROM {{ work "judged" }} j WHERE j.km__row = e.km__row AND j.km__same = 1)

-- Where the CKM has written to the error table itself.
-- step: unlog_repeated
DELETE FROM {{ .Table }} WHERE km_run_id = {{ literal .RunID }} AND km__row IN (SELECT km__row FROM {{ work "judged" }} WHERE km__same = 1)

-- Of the rows that went through the flow, which are those in .Others or else all, only the unchanged ones stay.
-- step: end_waiting
DELETE FROM {{ .Table }} WHERE km__row IN (
  SELECT km__row FROM {{ or .Others .Table }} w
  WHERE NOT EXISTS (SELECT 1 FROM {{ work "judged" }} j WHERE j.km__waited = w.km__row AND j.km__same = 1))

-- step: keep_waiting
INSERT INTO {{ .Table }} ({{ names .These }}, km__recycled, km__row, km__reasons, km__run, km__logged)
SELECT {{ .These | each "r.{col}" | join ", " }}, j.km__age, j.km__number, j.km__reasons, {{ literal .RunID }}, r.km__row
FROM {{ work "rejected" }} r JOIN {{ work "judged" }} j ON j.km__row = r.km__row
WHERE j.km__same = 0
