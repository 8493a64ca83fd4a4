-- Part of IKM scd2: all its writes as one statement, for a database without transactions. The work tables are the same.

-- The unknown member has no key for the MERGE to match it by. Its update can commit on its own, since it does not
-- depend on the flow.
-- step: restate_unknown_first modifies=target phase=prepare if=at_once,unknown_outdated replaces=restate_unknown
{{ include "restate_unknown" . }}

-- step: count_first_load counts=query if=at_once,empty,by_clock
SELECT {{ include "count_added" . }} AS inserted

-- step: write modifies=target if=at_once if_rows=any_merge_row replaces=first_load,close,overwrite,overwrite_all,open,restate,restate_older,add_versions,unknown_member
{{ if and .Target.Empty (not .Options.unknown_member) }}
INSERT INTO {{ .Target }} ({{ include "written" . }})
{{ include "added" . }}
{{ else }}
{{ include "one_merge" . }}
{{ end }}

-- The versions to add, and their number.
-- fragment: added
{{ if include "by_events" . }}{{ include "event_versions" . }}
{{ else if .Target.Empty }}{{ include "first_versions" . }}
{{ else }}{{ include "next_versions" . }}
{{ end }}

-- fragment: count_added
(SELECT count(*) FROM
{{- if include "by_events" . }} {{ work "versions" }} WHERE km__version IS NULL
{{- else if .Target.Empty }} {{ .Flow }} s{{ with .Options.deleted_when }} WHERE s.{{ . }} = 0{{ end }}
{{- else }} {{ work "changes" }} s WHERE {{ include "opens_version" . }}{{ end }})

-- fragment: one_merge
{{ $restates := and (include "by_events" .) (not .Target.Empty) }}
MERGE INTO {{ .Target }} t
USING ({{ include "merge_rows" . }}) s (km__does, km__version, km__from, km__to, {{ include "written" . }})
ON s.km__does <> 'add' AND {{ matches "s" "t" .Key }} AND
{{ if $restates }}{{ include "restatement_clauses" . }}{{ else }}{{ include "clock_clauses" . }}{{ end }}
{{ if .Options.unknown_member }}
WHEN NOT MATCHED AND s.km__does = 'add unknown' THEN INSERT ({{ include "unknown_columns" . }}) VALUES ({{ include "unknown_values" . }})
{{ end }}
WHEN NOT MATCHED AND s.km__does = 'add' THEN INSERT ({{ include "written" . }})
  VALUES ({{ each "s.{col}" .Columns (column .Options.valid_from) (column .Options.valid_to) | join ", " }}
    {{- with .Options.is_current }}, s.{{ column . }}{{ end }}
    {{- if include "numbered" . }}, s.{{ column .Options.surrogate_key }}{{ end }})

-- Each row says in km__does what it is for. Three columns follow that only a restatement has, and then a version's.
-- fragment: merge_rows
{{ $no_time := print "CAST(NULL AS " (column .Options.valid_from).Type ")" }}
SELECT 'add', {{ $no_time }}, {{ $no_time }}, {{ $no_time }}, n.* FROM ({{ include "added" . }}) n
{{ if .Target.Empty }}{{ else if include "by_events" . }}{{ include "restatement_rows" . }}{{ else }}{{ include "clock_rows" . }}{{ end }}
{{ if .Options.unknown_member }}
UNION ALL SELECT 'add unknown', NULL, NULL, NULL, {{ .Columns | each "NULL" | join ", " }}, {{ include "not_added" . }}
WHERE NOT EXISTS (SELECT 1 FROM {{ .Target }} WHERE {{ column .Options.surrogate_key }} = -1)
{{ end }}

-- A MERGE reads the whole target even if it has no rows to apply. An empty target has nothing to save.
-- fragment: any_merge_row
{{ if not .Target.Empty }}SELECT 1 AS found FROM ({{ include "merge_rows" . }}) s LIMIT 1{{ end }}

-- Stands for the columns that only a new version has.
-- fragment: not_added
NULL, NULL{{ if .Options.is_current }}, NULL{{ end }}{{ if include "numbered" . }}, NULL{{ end }}


-- By the run's clock: one row for each key whose stored versions change. One that returns may have values for them all.
-- fragment: clock_rows
UNION ALL SELECT CASE WHEN km__deleted = 1 THEN 'close' WHEN km__closes = 1 THEN 'replace' ELSE 'overwrite' END,
  NULL, NULL, NULL, {{ names .Columns }}, {{ include "not_added" . }}
FROM {{ work "changes" }}{{ if not (cols "overwrite_all") }} WHERE km__new = 0 OR km__closes = 1{{ end }}
{{ if and (eq .Options.deletes "close") (not (include "one_pass" .)) }}
UNION ALL SELECT 'close', NULL, NULL, NULL, {{ range .Columns }}{{ if .Key }}{{ . }}{{ else }}NULL{{ end }}, {{ end }}{{ include "not_added" . }}
FROM {{ .Missing }} m
{{ end }}

-- The end of the ON, and what happens to a match. Only `on_change: overwrite_all` has to match closed versions.
-- fragment: clock_clauses
{{ $open := include "is_open" . }}
{{ $everywhere := cols "overwrite_all" }}
  {{ if $everywhere }}{{ include "is_member" . }}{{ else }}{{ $open }}{{ end }}
WHEN MATCHED AND s.km__does {{ if $everywhere }}= 'close'{{ else }}<> 'overwrite'{{ end }} AND {{ $open }} THEN UPDATE SET {{ include "end_now" . }}
{{ if cols "overwrite or overwrite_all or new" }}
WHEN MATCHED AND s.km__does = 'overwrite' AND {{ $open }} THEN UPDATE SET {{ include "assign" (cols "not key") }}
{{ end }}
{{ if $everywhere }}
WHEN MATCHED AND s.km__does = 'replace' AND {{ $open }} THEN UPDATE SET {{ include "end_now" . }}, {{ include "assign" $everywhere }}
WHEN MATCHED AND s.km__does <> 'close' AND {{ differs "s" "t" $everywhere }} THEN UPDATE SET {{ include "assign" $everywhere }}
{{ end }}


-- By events: one row for each stored version that may change. A journal's timeline lacks the older ones.
-- fragment: restatement_rows
UNION ALL SELECT 'restate', km__version, km__from, km__to, {{ names .Columns }}, {{ include "not_added" . }}
FROM {{ work "versions" }} WHERE km__version IS NOT NULL
{{ if and (cols "overwrite_all") (not .Options.effective) }}
{{ $from := column .Options.valid_from }}
UNION ALL SELECT 'restate', t.{{ $from }}, t.{{ $from }}, t.{{ column .Options.valid_to }},
  {{ range .Columns }}{{ if eq .OnChange "overwrite_all" }}s{{ else }}t{{ end }}.{{ . }}, {{ end }}{{ include "not_added" . }}
FROM {{ include "ranked_versions" . }} s
JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "is_member" . }} AND {{ differs "s" "t" (cols "overwrite_all") }}
WHERE s.km__rank = 1 AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list (work "versions") "v" .Key "km__version") }}
  WHERE {{ matches "v" "t" .Key }} AND v.km__version = t.{{ $from }})
{{ end }}

-- fragment: restatement_clauses
  t.{{ column .Options.valid_from }} = s.km__version AND {{ include "is_member" . }}
WHEN MATCHED AND {{ include "is_misstated" . }} THEN UPDATE SET {{ include "restating" . }}
