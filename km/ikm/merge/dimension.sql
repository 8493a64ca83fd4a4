-- Part of IKM merge: surrogate keys, the unknown member and placeholders. It builds on fragments/dimension.sql.

-- The columns that merge adds to a new row, and their values for a change s. Each follows a comma.
-- fragment: added_columns
{{ include "own_columns" . }}{{ include "inferred_column" . }}
{{- if include "numbered" . }}, {{ column .Options.surrogate_key }}{{ end }}

-- fragment: added_values
{{ include "own_values" . }}{{ include "not_inferred" . }}{{ if include "numbered" . }}, s.km__number{{ end }}


-- The unknown member.

-- A row of the source must not overwrite it. That can only happen if the option gives it a whole key.
-- step: unknown_key assert before=first_load if=option:unknown_member,unknown_key
SELECT 'the source has a row with the key of the unknown member; give unknown_member another key, or none'
FROM {{ .Flow }} s WHERE {{ include "unknown_key" . }}

-- fragment: unknown_key
{{ if include "at_once" . }}{{ fail "merge cannot add the unknown member on a database without transactions; use scd2, or add that row to the source" }}{{ end -}}
{{ $same := list -}}
{{ range $name, $value := .Options.unknown_member.Values -}}
{{ if (column $name).Key }}{{ $same = append $same (print "s." (column $name) " = " (typed (column $name) $value)) }}{{ end -}}
{{ end -}}
{{ if eq (len $same) (len .Key) }}{{ join " AND " $same }}{{ end }}

-- step: restate_unknown modifies=target before=first_load if=unknown_outdated
{{ include "restate_unknown" . }}

-- step: unknown_member modifies=target if=option:unknown_member
{{ include "add_unknown" . }}


-- Placeholders. The steps of the phase `infer` run when a fact's lookup has found no match.

-- step: add_placeholders modifies=target phase=infer counts=inserted
{{ include "add_placeholders" . }}

-- step: placeholder_numbers modifies=state:numbers phase=infer if=numbered
{{ include "keep_highest" (list . (include "highest" .)) }}

-- Once a placeholder has its key's values, the later steps find nothing to change in it.
-- step: fill_placeholders modifies=target before=first_load counts=updated if=filled,has_placeholders
{{ include "fill_placeholders" (list . (include "latest" .)) }}


-- Surrogate keys. The new rows' numbers are reserved before any write, since a delete may remove the highest one.

-- step: first_numbers modifies=state:numbers before=first_load if=empty,numbered
{{ include "reserve_numbers" . }}

-- step: highest_number modifies=state:numbers before=count if=filled,numbered
{{ include "reserve_numbers" . }}

-- fragment: reserve_numbers
{{ $new := print "(SELECT count(*) FROM " (include "found_changes" .) " s WHERE km__new = 1)" }}
{{ include "keep_highest" (list . (print (include "highest" .) " + " $new)) }}
