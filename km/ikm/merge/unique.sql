-- Part of IKM merge: a target whose constraints do not keep the key unique, or keep other columns unique too.

-- A history, or a table that was loaded under another key, must not be overwritten.
-- step: one_row_per_key assert after=changes if=filled,key_may_repeat
SELECT 'the target has more than one row for the key ' || {{ range $i, $c := .Key }}{{ if $i }} || ', ' || {{ end }}min({{ text "t" $c }}){{ end }}
  || '; keep one of them, or look at the mapping''s key and ikm'
FROM {{ .Target }} t
{{ if .Adopting }}
WHERE {{ .Key | each "t.{col} IS NOT NULL" | join " AND " }}
{{ else }}
WHERE EXISTS (SELECT 1 FROM {{ include "correlated" (list (include "changes" .) "s" .Key) }} WHERE {{ matches "s" "t" .Key }})
{{ end }}
GROUP BY {{ comparable "t" .Key }}
HAVING count(*) > 1

-- fragment: key_may_repeat
{{ if or (not .Target.UniqueKey) (cols "collated") }}yes{{ end }}

-- An update may free a unique value that a new key takes. A MERGE writes its rows in any order, so the update goes first.
-- step: update modifies=target before=write if=filled,updates_first
{{ include "update" . }}

-- It also goes first if a key may get a new spelling, and the database's MERGE cannot change the key that it matches by.
-- fragment: updates_first
{{ if or .Target.UniqueValues (and .Dialect.FixedMergeKey (cols "collated")) }}yes{{ end }}

-- fragment: update
{{ if $assignments := include "assignments" . }}
{{ include "update_from" (dict
  "Table" .Target
  "Set" $assignments
  "From" (include "changes" .)
  "Where" (list "s.km__new = 0" (matches "s" "t" .Key))) }}
{{ end }}
