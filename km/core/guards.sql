-- Statements that count the flow, set its rejects aside, and find what the source no longer has.

-- step: count_flow counts=query
SELECT count(*) AS {{ ident "read" }} FROM {{ .Table }} f

-- .Table holds a source's rows as they were loaded.
-- step: count_faults counts=query
SELECT count(*) AS suspects FROM {{ .Table }} f WHERE km__fault IS NOT NULL

-- The CKM has named the rows to reject in the error table. They leave the flow for a table of their own.
-- step: set_aside
INSERT INTO {{ work "rejected" }}
SELECT * FROM {{ work "flow" }}
WHERE km__row IN (SELECT km__row FROM {{ .Table }} WHERE km_run_id = {{ literal .RunID }} AND km_severity = 'error')

-- step: remove_rejected
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "rejected" }})

-- Rows of an attempt that was cut short would name the wrong rows of this one.
-- step: forget_attempt
DELETE FROM {{ .Table }} WHERE km_run_id = {{ literal .RunID }} AND coalesce(km__row, 0) >= 0

-- So would those of the run's earlier periods. They stay, under numbers that no row of a flow has. With into=, the
-- step joins a dry run's transaction on Oracle too, where other prepare steps run beside it and would not see those rows.
-- step: retire_rejects into=km__retired
UPDATE {{ .Table }} SET km__row = -km__row WHERE km_run_id = {{ literal .RunID }} AND km__row > 0

-- A row is rejected again if it was recycled, or if a watermark reads it again after the last run rejected it.
-- .Others has that run's rejects.
-- A nameless row is one whose key could not be worked out, so it might be any stored key. .Value holds for a row
-- whose key, though it has one, came from a lookup that failed.
-- step: count_rejected counts=query
SELECT count(*) AS rejected,
  count(CASE WHEN {{ if .Recycles }}km__recycled > 0{{ else }}1 = 0{{ end }}
    {{ with .Others }}
    OR {{ fingerprint "s" $.These }} IN (
      SELECT {{ fingerprint "e" $.These }}
      FROM (SELECT {{ include "recast" $.These }} FROM {{ . }} e WHERE km_severity = 'error') e)
    {{ end }}
    THEN 1 END) AS rejected_again,
  count(CASE WHEN NOT ({{ or (include "complete" .Key) "1 = 1" }}) AND ({{ .Condition }}){{ with .Value }} OR {{ . }}{{ end }} THEN 1 END) AS nameless
FROM (SELECT r.*, km__raw AS km_raw FROM {{ work "rejected" }} r) s

-- step: first_reject
SELECT km_message AS message, km_place AS place FROM {{ .Table }}
WHERE km_run_id = {{ literal .RunID }} AND km_severity = 'error' AND coalesce(km__row, 0) >= 0
ORDER BY km__row FETCH FIRST 1 ROWS ONLY

-- step: first_fault
SELECT km__fault AS message, km__place AS place FROM {{ .Table }} f FETCH FIRST 1 ROWS ONLY

-- A snapshot lacks a missing key. A journal has to say that it is gone, too.
-- step: missing
SELECT DISTINCT {{ .Key | each "t.{col}" | join ", " }}
FROM {{ .Target }} t
WHERE {{ .Condition }} AND {{ .Key | each "t.{col} IS NOT NULL" | join " AND " }}
{{ if .Changes }}
  AND EXISTS (SELECT 1 FROM {{ include "correlated" (list (include "gone" .) "g" .Key) }} WHERE {{ matches "g" "t" .Key }})
{{ else }}
  AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Present "s" .Key) }} WHERE {{ matches "s" "t" .Key }})
{{ end }}
{{ with .Rejected }}
  AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list . "s" $.Key) }} WHERE {{ matches "s" "t" $.Key }})
{{ end }}

-- fragment: gone
(SELECT {{ names .Key }} FROM {{ .Changes }} g WHERE g.km__gone = 1
    AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Present "s" .Key) }} WHERE {{ matches "s" "g" .Key }}))

-- The target's rows that meet .Condition, counted no further than .UpTo if that is set.
-- step: count_live counts=query
SELECT count(*) AS live FROM {{ if .UpTo }}(SELECT 1 AS one FROM {{ .Target }} t WHERE {{ .Condition }} FETCH FIRST {{ .UpTo }} ROWS ONLY) t{{ else }}{{ .Target }} t WHERE {{ .Condition }}{{ end }}
