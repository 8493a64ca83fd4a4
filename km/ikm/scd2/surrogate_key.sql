-- Part of IKM scd2: the options surrogate_key and unknown_member. It builds on fragments/dimension.sql.

-- Without transactions the target is written last, so this step also counts the versions that are still to come.
-- step: highest_number modifies=state:numbers if=numbered
{{ $highest := include "highest" . }}
{{ if include "at_once" . }}{{ $highest = print $highest " + " (include "count_added" .) }}{{ end }}
{{ include "keep_highest" (list . $highest) }}

-- The number before the first new one.
-- fragment: last_number
{{ if include "at_once" . }}(SELECT max(highest) FROM {{ .State.numbers }}) - {{ include "count_added" . }}{{ else }}{{ include "highest" . }}{{ end }}

-- step: unknown_member modifies=target if=option:unknown_member
{{ include "add_unknown" . }}

-- step: restate_unknown modifies=target if=unknown_outdated
{{ include "restate_unknown" . }}

-- The unknown member and a placeholder have always been valid.
-- fragment: own_columns
, {{ names (column .Options.valid_from) (column .Options.valid_to) }}{{ with .Options.is_current }}, {{ column . }}{{ end }}

-- fragment: own_values
, {{ typed (column .Options.valid_from) (or .Options.initial_from "1900-01-01 00:00:00") }}, {{ include "open_end" . }}
{{- if .Options.is_current }}, {{ include "current_flag" . }}{{ end }}
