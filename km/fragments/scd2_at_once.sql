-- IKM scd2's writes as one statement, for a database without transactions. It reads the work tables that the separate
-- steps read. Each row s says in km__does what it is for, and has a new version's columns after that.

-- fragment: scd2_at_once
{{ if and .Target.Empty (not .Options.unknown_member) }}
INSERT INTO {{ .Target }} ({{ include "scd2_written" . }})
{{ include "scd2_additions" . }}
{{ else }}
{{ $by_events := and (include "scd2_by_events" .) (not .Target.Empty) }}
MERGE INTO {{ .Target }} t
USING (
  SELECT 'add', {{ include "scd2_undated" . }}, n.* FROM ({{ include "scd2_additions" . }}) n
  {{ if $by_events }}{{ include "scd2_restatements" . }}{{ else if not .Target.Empty }}{{ include "scd2_clock_changes" . }}{{ end }}
  {{ if .Options.unknown_member }}
  UNION ALL SELECT 'add unknown', NULL, NULL, NULL, {{ .Columns | each "NULL" | join ", " }}, {{ include "scd2_not_new" . }}
  WHERE NOT EXISTS (SELECT 1 FROM {{ .Target }} WHERE {{ column .Options.surrogate_key }} = -1)
  {{ end }}
) s (km__does, km__version, km__from, km__to, {{ include "scd2_written" . }})
ON s.km__does <> 'add' AND {{ matches "s" "t" .Key }} AND
{{ if $by_events }}
  t.{{ column .Options.valid_from }} = s.km__version AND {{ include "scd2_member" . }}
WHEN MATCHED AND {{ include "scd2_misstated" . }} THEN UPDATE SET {{ include "scd2_restating" . }}
{{ else }}
  {{ $open := include "scd2_open" . }}{{ $everywhere := cols "overwrite_all" }}
  {{ if $everywhere }}{{ include "scd2_member" . }}{{ else }}{{ $open }}{{ end }}
WHEN MATCHED AND s.km__does {{ if $everywhere }}= 'close'{{ else }}<> 'overwrite'{{ end }} AND {{ $open }} THEN UPDATE SET {{ include "scd2_closing" . }}
{{ if cols "overwrite or overwrite_all or new" }}
WHEN MATCHED AND s.km__does = 'overwrite' AND {{ $open }} THEN UPDATE SET {{ include "assign" (cols "not key") }}
{{ end }}
{{ with $everywhere }}
WHEN MATCHED AND s.km__does = 'replace' AND {{ $open }} THEN UPDATE SET {{ include "scd2_closing" $ }}, {{ include "assign" . }}
WHEN MATCHED AND s.km__does <> 'close' AND {{ differs "s" "t" . }} THEN UPDATE SET {{ include "assign" . }}
{{ end }}
{{ end }}
{{ if .Options.unknown_member }}
WHEN NOT MATCHED AND s.km__does = 'add unknown' THEN INSERT ({{ include "scd2_unknown_columns" . }}) VALUES ({{ include "scd2_unknown_values" . }})
{{ end }}
WHEN NOT MATCHED AND s.km__does = 'add' THEN INSERT ({{ include "scd2_written" . }})
  VALUES ({{ .Columns | each "s.{col}" | join ", " }}, s.{{ column .Options.valid_from }}, s.{{ column .Options.valid_to }}
    {{- with .Options.is_current }}, s.{{ column . }}{{ end }}{{ if include "scd2_numbers" . }}, s.{{ column .Options.surrogate_key }}{{ end }})
{{ end }}

-- What only a stored version's row has, and what only a new version's has.
-- fragment: scd2_undated
{{ $null := print "CAST(NULL AS " (column .Options.valid_from).Type ")" }}{{ $null }}, {{ $null }}, {{ $null }}

-- fragment: scd2_not_new
NULL, NULL{{ if .Options.is_current }}, NULL{{ end }}{{ if include "scd2_numbers" . }}, NULL{{ end }}

-- One row for each key whose stored versions change. One that returns may have values for all of them.
-- fragment: scd2_clock_changes
UNION ALL SELECT CASE WHEN km__deleted = 1 THEN 'close' WHEN km__closes = 1 THEN 'replace' ELSE 'overwrite' END,
  NULL, NULL, NULL, {{ names .Columns }}, {{ include "scd2_not_new" . }}
FROM {{ work "changes" }}{{ if not (cols "overwrite_all") }} WHERE km__new = 0{{ end }}
{{ if eq .Options.deletes "close" }}
UNION ALL SELECT 'close', NULL, NULL, NULL, {{ range .Columns }}{{ if .Key }}{{ . }}{{ else }}NULL{{ end }}, {{ end }}{{ include "scd2_not_new" . }}
FROM {{ .Missing }} m
{{ end }}

-- One row for each stored version that may change. A journal's timeline lacks the older ones.
-- fragment: scd2_restatements
UNION ALL SELECT 'restate', km__version, km__from, km__to, {{ names .Columns }}, {{ include "scd2_not_new" . }}
FROM {{ work "versions" }} WHERE km__version IS NOT NULL
{{ if and (cols "overwrite_all") (not .Options.effective) }}
{{ $from := column .Options.valid_from }}
UNION ALL SELECT 'restate', t.{{ $from }}, t.{{ $from }}, t.{{ column .Options.valid_to }},
  {{ range .Columns }}{{ if eq .OnChange "overwrite_all" }}s{{ else }}t{{ end }}.{{ . }}, {{ end }}{{ include "scd2_not_new" . }}
FROM {{ include "scd2_one_version" . }} s
JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "scd2_member" . }} AND {{ differs "s" "t" (cols "overwrite_all") }}
WHERE s.km__rank = 1 AND NOT EXISTS (SELECT 1 FROM {{ work "versions" }} v WHERE {{ matches "v" "t" .Key }} AND v.km__version = t.{{ $from }})
{{ end }}

-- How many versions are added.
-- fragment: scd2_added
(SELECT count(*) FROM
{{- if include "scd2_by_events" . }} {{ work "versions" }} WHERE km__version IS NULL
{{- else if .Target.Empty }} {{ .Flow }} s WHERE {{ include "scd2_marker" . }} = 0
{{- else }} {{ work "changes" }} s WHERE {{ include "scd2_opens" . }}{{ end }})
