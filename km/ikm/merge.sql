/* km
description: Insert new keys and update changed ones with one MERGE. Unchanged rows are not written.
requires: [key]
options:
  deletes: {type: enum, values: [ignore, delete, flag], default: ignore, journal_default: delete, help: What happens to a key that the source no longer has}
  is_deleted: {type: name, default: is_deleted, help: "The column that `deletes: flag` sets"}
  latest_by: {type: column, help: "Keep each key's newest row by this column, rather than reject its duplicates"}
grain: '{{ if .Options.latest_by }}any{{ else }}key{{ end }}'
time: '{{ .Options.latest_by }}'
removes: '{{ ne .Options.deletes "ignore" }}'
adds:
  - {name: '{{ if eq .Options.deletes "flag" }}{{ .Options.is_deleted }}{{ end }}', type: boolean, fill: '{{ literal false }}'}
live: '{{ if eq .Options.deletes "flag" }}NOT {{ include "flagged" . }}{{ end }}'
indexes:
  - {columns: '{{ names .Key }}', primary: true, deferred: true}
rules:
  - name: '{{ if .Options.latest_by }}latest_tie{{ end }}'
    message: the key's newest rows have the same {{ .Options.latest_by.Name }} and different values
    violated: '{{ include "tied" . }}'
*/

-- step: leave_room dialect=postgres
{{ include "leave_room" . }}

-- step: first_load counts=inserted
{{ if .Target.Empty }}
INSERT INTO {{ .Target }} ({{ include "written" . }})
SELECT {{ include "values" . }} FROM {{ include "latest" . }} s
{{ end }}

-- Finding the changes first lets the database compare in parallel, and keeps the writing statements small.
-- step: changes create=changes if=filled
{{ if not .Small }}{{ include "find_changes" . }}{{ end }}

-- A history, or a table that was loaded under another key, must not be overwritten.
-- step: one_row_per_key assert
{{ if not (or .Target.Empty .Target.UniqueKey) }}
SELECT 'the target has more than one row for the key ' || {{ range $i, $c := .Key }}{{ if $i }} || ', ' || {{ end }}min({{ text "t" $c }}){{ end }}
  || '; keep one of them, or look at the mapping''s key and ikm'
FROM {{ .Target }} t
{{ if not .Adopting }}WHERE EXISTS (SELECT 1 FROM {{ include "changes" . }} s WHERE {{ matches "s" "t" .Key }}){{ else }}WHERE {{ .Key | each "t.{col} IS NOT NULL" | join " AND " }}{{ end }}
GROUP BY {{ comparable "t" .Key }}
HAVING count(*) > 1
{{ end }}

-- step: count counts=query if=filled
SELECT count(CASE WHEN km__new = 1 THEN 1 END) AS inserted, count(CASE WHEN km__new = 0 THEN 1 END) AS updated
  {{- if and (include "at_once" .) (ne .Options.deletes "ignore") }}, (SELECT count(*) FROM {{ .Missing }} m) AS deleted{{ end }}
FROM {{ include "changes" . }} s

-- A row is superseded if a newer one for its key is in the flow or in the target.
-- step: count_superseded when=latest_by counts=query
SELECT (SELECT count(*) FROM {{ .Flow }} s) - (
  SELECT count(*) FROM {{ include "latest" . }} s
  {{ if not .Target.Empty }}
  WHERE NOT EXISTS (SELECT 1 FROM {{ .Target }} t WHERE {{ matches "s" "t" .Key }} AND t.{{ .Options.latest_by }} > s.{{ .Options.latest_by }})
  {{ end }}
) AS superseded{{ .Dialect.NoTable }}

-- Deleting comes first, since it may free a unique value that another key now takes.
-- step: delete counts=deleted if=filled_in_steps
{{ if eq .Options.deletes "delete" }}
DELETE FROM {{ .Target }} t WHERE EXISTS (SELECT 1 FROM {{ .Missing }} s WHERE {{ matches "s" "t" .Key }})
{{ else if eq .Options.deletes "flag" }}
{{ $flag := column .Options.is_deleted }}
{{ include "update_from" (dict "Table" .Target "Set" (print $flag " = " (typed $flag (include "yes" .))) "From" .Missing "Where" (list (matches "s" "t" .Key))) }}
{{ end }}

-- So may an update, and a MERGE takes its rows in any order.
-- step: update if=filled_in_steps
{{ if .Target.UniqueValues }}{{ include "update" . }}{{ end }}

-- step: write if=filled_in_steps
MERGE INTO {{ .Target }} t
USING {{ if .Target.UniqueValues }}(SELECT * FROM {{ include "changes" . }} s WHERE km__new = 1){{ else }}{{ include "changes" . }}{{ end }} s
ON ({{ matches "s" "t" .Key }})
{{ with include "updates" . | trim }}
WHEN MATCHED THEN UPDATE SET {{ . }}
{{ end }}
WHEN NOT MATCHED THEN INSERT ({{ include "written" . }}) VALUES ({{ include "values" . }})

-- A key that returns with an older row keeps its newer values, but is no longer deleted.
-- step: revive when=latest_by if=filled_in_steps
{{ if eq .Options.deletes "flag" }}
UPDATE {{ .Target }} t SET {{ column .Options.is_deleted }} = {{ include "unflagged" . }}
WHERE {{ include "flagged" . }} AND EXISTS (SELECT 1 FROM {{ .Flow }} s WHERE {{ matches "s" "t" .Key }})
{{ end }}

-- step: write_at_once if=at_once replaces=delete,update,write,revive
{{ include "one_merge" . }}

-- fragment: one_merge
{{ if include "filled" . }}
{{ $flags := eq .Options.deletes "flag" }}{{ $revives := and $flags .Options.latest_by }}
MERGE INTO {{ .Target }} t
USING (
  SELECT {{ names .Columns }}, 'write' AS km__does FROM {{ include "changes" . }} s
  {{ if ne .Options.deletes "ignore" }}
  UNION ALL SELECT {{ range .Columns }}{{ if .Key }}{{ . }}{{ else }}NULL{{ end }}, {{ end }}'delete' FROM {{ .Missing }} m
  {{ end }}
  {{ if $revives }}
  UNION ALL SELECT {{ .Columns | each "s.{col}" | join ", " }}, 'revive' FROM {{ include "latest" . }} s JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }}
  WHERE {{ include "flagged" . }} AND t.{{ .Options.latest_by }} > s.{{ .Options.latest_by }}
  {{ end }}
) s
ON ({{ matches "s" "t" .Key }})
{{ if $flags }}
{{ $flag := column .Options.is_deleted }}
WHEN MATCHED AND s.km__does = 'delete' THEN UPDATE SET {{ $flag }} = {{ typed $flag (include "yes" .) }}
{{ if $revives }}WHEN MATCHED AND s.km__does = 'revive' THEN UPDATE SET {{ $flag }} = {{ include "unflagged" . }}{{ end }}
{{ else if eq .Options.deletes "delete" }}
WHEN MATCHED AND s.km__does = 'delete' THEN DELETE
{{ end }}
{{ with include "updates" . | trim }}
WHEN MATCHED THEN UPDATE SET {{ . }}
{{ end }}
WHEN NOT MATCHED AND s.km__does = 'write' THEN INSERT ({{ include "written" . }}) VALUES ({{ include "values" . }})
{{ end }}

-- fragment: filled
{{ if not .Target.Empty }}yes{{ end }}

-- fragment: filled_in_steps
{{ if include "in_steps" . }}{{ include "filled" . }}{{ end }}

-- The rows to write, with km__new 1 for a new key.
-- fragment: changes
{{ if .Small }}({{ include "find_changes" . }}){{ else }}{{ work "changes" }}{{ end }}

-- fragment: find_changes
SELECT {{ .Columns | each "s.{col}" | join ", " }}, CASE WHEN t.{{ first .Key }} IS NULL THEN 1 ELSE 0 END AS km__new
FROM {{ include "latest" . }} s
LEFT JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }}
WHERE t.{{ first .Key }} IS NULL OR {{ include "changed" . }}

-- Holds if the row s has to be written over the row t.
-- fragment: changed
{{ with .Options.latest_by }}(t.{{ . }} IS NULL OR s.{{ . }} >= t.{{ . }}) AND{{ end }}
({{ differs "s" "t" (cols "time or not (key or keep or ignore)") }}
{{ range cols "new and keep" }} OR t.{{ . }} IS NULL AND s.{{ . }} IS NOT NULL{{ end }}
{{ if eq .Options.deletes "flag" }} OR {{ include "flagged" . }}{{ end }})

-- The flow, with one row for each key: its newest, with the kept values of its oldest.
-- fragment: latest
{{ with .Options.latest_by }}
(SELECT * FROM (
  SELECT {{ cols "not keep" | each "s.{col}" | join ", " }},
    {{ range cols "keep" }}first_value(s.{{ . }}) OVER (PARTITION BY {{ comparable "s" $.Key }} ORDER BY s.{{ $.Options.latest_by }}, {{ comparable "s" . }}) AS {{ . }},{{ end }}
    row_number() OVER (PARTITION BY {{ comparable "s" $.Key }} ORDER BY s.{{ . }} DESC NULLS LAST) AS km__rank
  FROM {{ $.Flow }} s
) s WHERE km__rank = 1)
{{ else }}{{ .Flow }}{{ end }}

-- Holds for a row f if its key has no one newest row. The key's older rows go with it, since they are out of date.
-- fragment: tied
EXISTS (SELECT 1 FROM (
  SELECT {{ .Key | each "a.{col}" | join ", " }}
  FROM {{ include "latest" . }} a JOIN {{ .Flow }} b ON {{ matches "a" "b" .Key .Options.latest_by }}
  WHERE {{ differs "a" "b" (cols "not (key or keep or ignore)") }}
) tie WHERE {{ matches "tie" "f" .Key }})

-- fragment: update
{{ with include "updates" . | trim }}
{{ include "update_from" (dict "Table" $.Target "Set" . "From" (include "changes" $) "Where" (list "s.km__new = 0" (matches "s" "t" $.Key))) }}
{{ end }}

-- fragment: written
{{ names .Columns }}{{ if eq .Options.deletes "flag" }}, {{ column .Options.is_deleted }}{{ end }}

-- fragment: values
{{ .Columns | each "s.{col}" | join ", " }}{{ if eq .Options.deletes "flag" }}, {{ include "unflagged" . }}{{ end }}

-- fragment: updates
{{ $updates := concat (cols "not (key or keep)" | each "{col} = s.{col}") (cols "new and keep" | each "{col} = coalesce(t.{col}, s.{col})") }}
{{ if eq .Options.deletes "flag" }}{{ $updates = append $updates (print (column .Options.is_deleted) " = " (include "unflagged" .)) }}{{ end }}
{{ join ", " $updates }}

-- An existing flag column may be a number or a letter.
-- fragment: yes
{{ index (dict "boolean" "true" "number" "1" "text" "Y") (column .Options.is_deleted).Family }}

-- fragment: unflagged
{{ with column .Options.is_deleted }}{{ typed . (index (dict "boolean" "false" "number" "0" "text" "N") .Family) }}{{ end }}

-- fragment: flagged
{{ with column .Options.is_deleted }}(t.{{ . }} IS NOT NULL AND t.{{ . }} = {{ typed . (include "yes" $) }}){{ end }}
