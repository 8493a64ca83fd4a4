/* km
description: Copy each row that breaks a rule to the error table.
shortcuts: true
*/

-- Most flows break no rule. The probes find that out cheaply, without storing the flow. Only if they find a suspect does
-- `reject` run, once for each rule. Throughout, f is the row that is judged, and p a row of the rule's .Others.
-- A unique rule has .PerKey where the flow may hold several rows of one key, and then only another key's row is a rival.

-- One scan answers for all the rules that look at a single row.
-- step: probe_rows phase=probe counts=query
{{ if .RowRules }}
SELECT count(*) AS {{ ident "read" }}, count(CASE WHEN {{ include "any_broken" . }}
  THEN 1 END) AS suspects
FROM {{ .Flow }} f
{{ end }}

-- Sorting one column of numbers is quicker than grouping by it.
-- step: probe phase=probe each=rule counts=query
{{ with .Rule }}
{{ if and (eq .Kind "unique") (not .PerKey) (eq (len .Columns) 1) (has (first .Columns).Family (list "number" "time")) }}
SELECT count(s.{{ first .Columns }}) - count(DISTINCT s.{{ first .Columns }}) AS suspects FROM {{ .Flow }} s WHERE {{ .Applies }}
{{ else if eq .Kind "unique" }}
SELECT count(*) AS suspects FROM (
  SELECT 1 AS one FROM {{ .Flow }} s
  WHERE {{ include "complete" .Columns }} AND {{ .Applies }}
  GROUP BY {{ comparable "s" .Columns }}
  HAVING {{ if .PerKey }}min({{ fingerprint "s" .PerKey }}) <> max({{ fingerprint "s" .PerKey }}){{ else }}count(*) > 1{{ end }}
) repeated
{{ else if not .OneRow }}
SELECT count(*) AS suspects FROM {{ .Flow }} f WHERE {{ include "broken" . }}
{{ end }}
{{ end }}

-- One scan sets the few bad rows apart, so that the rules which look at a single row need not each read the whole flow.
-- step: sift phase=check create=suspects if=sifts
SELECT * FROM {{ .Flow }} f WHERE {{ include "any_broken" . }}

-- Names each offender in the error table. The engine then takes those of severity error out of the flow.
-- step: reject phase=check each=rule counts=violations
INSERT INTO {{ .Errors }} ({{ names .Columns }}, km_check, km_message, km_severity, km_run_id, km_rejected_at, km_place, km_raw, km__row)
SELECT {{ .Columns | each "f.{col}" | join ", " }},
  {{ literal .Rule.Name }}, {{ .Rule.Message }}, {{ literal .Rule.Severity }}, {{ literal .RunID }}, {{ .Now }}, f.km__place, f.km__raw, f.km__row
FROM {{ if and .Rule.OneRow (include "sifts" .) }}{{ work "suspects" }}{{ else }}{{ .Flow }}{{ end }} f
WHERE {{ include "broken" .Rule }}

-- A database that stores columns reads only a rule's own, and gains nothing.
-- fragment: sifts
{{ if and (eq .Dialect.Name "postgres") (gt (len .RowRules) 2) }}yes{{ end }}

-- fragment: any_broken
1 = 0
  {{ range .RowRules }}
  OR {{ include "broken" . }}
  {{ end }}

-- The column that tells the stored flow's rows apart.
-- fragment: row_identity
km__row

-- Holds for a row f that breaks a rule. As in SQL's own constraints, NULL breaks no rule but not_null.
-- fragment: broken
{{ .Applies }} AND
{{ if eq .Kind "not_null" }}
  f.{{ first .Columns }} IS NULL
{{ else if eq .Kind "values" }}
  {{ include "short_value" (list "f" (first .Columns)) }} NOT IN ({{ join ", " .Values }})
{{ else if eq .Kind "condition" }}
  NOT ({{ .Condition }})
{{ else if eq .Kind "references" }}
  {{ .Columns | each "f.{col} IS NOT NULL" | join " AND " }}
  AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Others "p" .Columns) }} WHERE {{ .Columns | each "p.{col} = f.{col}" | join " AND " }})
{{ else if eq .Kind "taken" }}
  -- A stored row has the values, and is going to keep them.
  EXISTS (SELECT 1 FROM {{ include "correlated" (list .Others "p" .Columns .PerKey) }} WHERE {{ matches "p" "f" .Columns }}{{ with .PerKey }} AND {{ differs "p" "f" . }}{{ end }})
{{ else if eq .Kind "unique" }}
  {{ include "repeated" . }}
{{ else }}
  -- The kind violation comes with its own condition.
  ({{ .Condition }})
{{ end }}

-- Holds for a row f whose values another row of the flow has too.
-- fragment: repeated
{{ $same := print "(PARTITION BY " (comparable "s" .Columns) ")" }}
f.{{ include "row_identity" . }} IN (
  SELECT km__identity FROM (
    SELECT s.{{ include "row_identity" . }} AS km__identity, CASE WHEN
      {{ if .PerKey }}min({{ fingerprint "s" .PerKey }}) OVER {{ $same }} <> max({{ fingerprint "s" .PerKey }}) OVER {{ $same }}{{ else }}count(*) OVER {{ $same }} > 1{{ end }}
      THEN 1 ELSE 0 END AS km__repeated
    FROM {{ .Flow }} s
    WHERE {{ include "complete" .Columns }} AND {{ .Applies }}
  ) copies WHERE km__repeated = 1)
