-- Part of IKM merge: its writes as one statement, for a database without transactions.

-- step: write_at_once modifies=target if=at_once,filled if_rows=any_merge_row replaces=delete,update,write,revive,renew
{{ include "one_merge" . }}

-- fragment: one_merge
{{ $flags := eq .Options.deletes "flag" }}
{{ $revives := and $flags .Options.latest_by }}
MERGE INTO {{ .Target }} t
USING ({{ include "merge_rows" . }}) s
ON ({{ matches "s" "t" .Key }})
{{ if eq .Options.deletes "delete" }}WHEN MATCHED AND s.km__does = 'delete' THEN DELETE{{ end }}
{{ if $flags }}WHEN MATCHED AND s.km__does = 'delete' THEN UPDATE SET {{ column .Options.is_deleted }} = {{ include "flag_on" . }}{{ include "restamp" . }}{{ end }}
{{ if $revives }}WHEN MATCHED AND s.km__does = 'revive' THEN UPDATE SET {{ column .Options.is_deleted }} = {{ include "flag_off" . }}{{ include "restamp" . }}{{ end }}
{{ if .Reborn }}
WHEN MATCHED AND s.km__does = 'renew' THEN UPDATE SET {{ include "assign" (cols "keep") }}
WHEN MATCHED AND s.km__does = 'write and renew' THEN UPDATE SET {{ include "assign" (cols "not key") }}
{{ end }}
{{ with include "assignments" . }}WHEN MATCHED THEN UPDATE SET {{ . }}{{ end }}
WHEN NOT MATCHED AND s.km__does <> 'delete' THEN INSERT ({{ include "written" . }}) VALUES ({{ include "values" . }})

-- The column km__does says which of the replaced steps each row stands for.
-- fragment: merge_rows
{{ $number := "" }}{{ $none := "" }}
{{ if include "numbered" . }}{{ $number = ", km__number" }}{{ $none = ", NULL" }}{{ end }}
{{ if .Reborn }}
SELECT {{ names .Columns }},
  CASE WHEN EXISTS (SELECT 1 FROM {{ include "correlated" (list .Reborn "r" .Key) }} WHERE {{ matches "r" "s" .Key }}) THEN 'write and renew' ELSE 'write' END AS km__does{{ $number }}
FROM {{ include "changes" . }} s
UNION ALL SELECT {{ .Columns | each "s.{col}" | join ", " }}, 'renew'{{ $none }}
FROM {{ .Flow }} s JOIN {{ .Reborn }} r ON {{ matches "r" "s" .Key }} JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }}
WHERE {{ differs "s" "t" (cols "keep") }} AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list (include "changes" .) "c" .Key) }} WHERE {{ matches "c" "s" .Key }})
{{ else }}
SELECT {{ names .Columns }}, 'write' AS km__does{{ $number }} FROM {{ include "changes" . }} s
{{ end }}
{{ if ne .Options.deletes "ignore" }}
UNION ALL SELECT {{ range .Columns }}{{ if .Key }}{{ . }}{{ else }}NULL{{ end }}, {{ end }}'delete'{{ $none }} FROM {{ .Missing }} m
{{ end }}
{{ if and (eq .Options.deletes "flag") .Options.latest_by }}
UNION ALL SELECT {{ .Columns | each "s.{col}" | join ", " }}, 'revive'{{ $none }} FROM {{ include "latest" . }} s JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }}
WHERE {{ include "is_flagged" . }} AND t.{{ .Options.latest_by }} > s.{{ .Options.latest_by }}
{{ end }}

-- A MERGE reads the whole target even if it has no rows to apply.
-- fragment: any_merge_row
SELECT 1 AS found FROM ({{ include "merge_rows" . }}) s LIMIT 1
