/* km
description: Insert new keys and update changed ones with one MERGE. Unchanged rows are not written.
requires: [key]
options:
  deletes: {type: enum, values: [ignore, delete, flag], default: ignore, journal_default: delete, help: What happens to a key that the source no longer has}
  is_deleted: {type: name, default: is_deleted, help: "The column that `deletes: flag` sets"}
  latest_by: {type: column, help: "Keep each key's newest row by this column, rather than reject its duplicates"}
  surrogate_key: {type: name, help: "Adds an integer column of this name that identifies each row for good"}
  unknown_member: {type: map, help: "Adds a row with the surrogate key -1: true, or a map of its values"}
  is_inferred: {type: name, default: is_inferred, help: "The column that flags a placeholder, if a lookup infers members"}
invalid: '{{ if and .Options.unknown_member (not .Options.surrogate_key) }}unknown_member needs a surrogate_key{{ end }}'

# The flow that it takes, and the check that it adds to the mapping's.
grain: '{{ if .Options.latest_by }}any{{ else }}key{{ end }}'
time: '{{ .Options.latest_by }}'
rules:
  - name: '{{ if .Options.latest_by }}latest_tie{{ end }}'
    message: the key's newest rows have the same {{ .Options.latest_by.Name }} and different values
    violated: '{{ include "latest_tie" . }}'

# The target that it keeps.
removes: '{{ ne .Options.deletes "ignore" }}'
live: '{{ include "is_live" . }}'
adds:
  - {name: '{{ .Options.surrogate_key }}', type: bigint}
  - {name: '{{ if .Placeholders }}{{ .Options.is_inferred }}{{ end }}', type: boolean, fill: '{{ literal false }}'}
  - {name: '{{ if eq .Options.deletes "flag" }}{{ .Options.is_deleted }}{{ end }}', type: boolean, fill: '{{ literal false }}'}
indexes:
  - {columns: '{{ with .Options.surrogate_key }}{{ column . }}{{ else }}{{ names .Key }}{{ end }}', primary: true, deferred: true}
  - {columns: '{{ if .Options.surrogate_key }}{{ names .Key }}{{ end }}', unique: true, deferred: true}
state:
  - {name: '{{ if .Options.surrogate_key }}numbers{{ end }}', adds: highest bigint}
*/

-- A run has three parts:
--   1. An empty target takes the flow as it is.
--   2. Otherwise, find the rows that are new or changed.
--   3. Delete the keys that are gone, and merge the changes.
-- In all the SQL, t is a row of the target, and s is a row of the flow or of the changes. The fragment `latest` is the
-- flow, unless the mapping sets latest_by. The special cases are in the files that the last lines import.


-- 1. The first load.

-- step: leave_room
{{ include "leave_room" . }}

-- step: first_load modifies=target counts=inserted if=empty
INSERT INTO {{ .Target }} ({{ include "written" . }}){{ .Target.Overriding }}
SELECT {{ include "values" . }} FROM {{ include "first_rows" . }} s

-- The columns of a new row, and their values. The added ones are flags and the surrogate key, if there are any.
-- fragment: written
{{ names .Columns }}{{ include "added_columns" . }}

-- fragment: values
{{ .Columns | each "s.{col}" | join ", " }}{{ include "added_values" . }}


-- 2. The changes.

-- Stores the rows to write, like ODI's I$ table. The database can then compare in parallel, and the writes read only
-- these rows. Later steps read them as the fragment `changes`, which also covers a flow that is too small to store.
-- step: changes create=changes if=filled,stores_changes
{{ include "find_changes" . }}

-- fragment: find_changes
SELECT {{ .Columns | each "s.{col}" | join ", " }}, CASE WHEN t.{{ first .Key }} IS NULL THEN 1 ELSE 0 END AS km__new
FROM {{ include "latest" . }} s
LEFT JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }}
WHERE t.{{ first .Key }} IS NULL OR {{ include "changed" . }}

-- Holds if s has to be written over t: it is not older, and a value differs. A `keep` column that was just added still
-- needs its first value, and a key that is flagged as deleted needs the flag cleared.
-- fragment: changed
{{ with .Options.latest_by }}(t.{{ . }} IS NULL OR s.{{ . }} >= t.{{ . }}) AND {{ end -}}
({{ differs "s" "t" (cols "time or collated or not (key or keep or ignore)") }}
{{- range cols "new and keep" }} OR t.{{ . }} IS NULL AND s.{{ . }} IS NOT NULL{{ end }}
{{- if eq .Options.deletes "flag" }} OR {{ include "is_flagged" . }}{{ end }})

-- step: count counts=query if=filled
SELECT count(CASE WHEN km__new = 1 THEN 1 END) AS inserted, count(CASE WHEN km__new = 0 THEN 1 END) AS updated
  -- Without transactions one MERGE does everything, so the step `delete` is not there to count its rows.
  {{ if and (include "removes_keys" .) (include "at_once" .) }}, (SELECT count(*) FROM {{ .Missing }} m) AS deleted{{ end }}
FROM {{ include "changes" . }} s


-- 3. The writes.

-- The delete comes first, since it may free a unique value that another key now takes.
-- step: delete modifies=target counts=deleted if=filled,removes_keys
{{ if eq .Options.deletes "delete" }}
DELETE FROM {{ .Target }} t WHERE EXISTS (SELECT 1 FROM {{ .Missing }} s WHERE {{ matches "s" "t" .Key }})
{{ else }}
{{ include "flag_missing" . }}
{{ end }}

-- fragment: removes_keys
{{ if ne .Options.deletes "ignore" }}yes{{ end }}

-- If merge/unique has already updated the changed rows, only the new ones are left.
-- step: write modifies=target if=filled
{{ $updated := include "updates_first" . }}
MERGE INTO {{ .Target }} t
USING {{ if $updated }}(SELECT * FROM {{ include "changes" . }} s WHERE km__new = 1){{ else }}{{ include "changes" . }}{{ end }} s
ON ({{ matches "s" "t" .Key }})
{{ if not $updated }}{{ with include "assignments" . }}WHEN MATCHED THEN UPDATE SET {{ . }}{{ end }}{{ end }}
WHEN NOT MATCHED THEN INSERT ({{ include "written" . }}){{ .Target.Overriding }} VALUES ({{ include "values" . }})

-- What an update sets, which is nothing if the target has only key and `keep` columns. A collated key, such as one that
-- ignores case, takes the source's spelling.
-- fragment: assignments
{{ $set := concat (cols "collated or not (key or keep)" | each "{col} = s.{col}") (cols "new and keep" | each "{col} = coalesce(t.{col}, s.{col})") -}}
{{ if eq .Options.deletes "flag" }}{{ $set = append $set (print (column .Options.is_deleted) " = " (include "flag_off" .)) }}{{ end -}}
{{ join ", " $set }}


-- The special cases. Their steps use before= and after= to take their places among the steps above.

-- Where the changes are kept: in a work table, or nowhere for a tiny flow.
-- import: merge/changes
-- A target that has no unique key, or has other unique columns.
-- import: merge/unique
-- The option `deletes: flag`.
-- import: merge/flag
-- The option latest_by.
-- import: merge/latest_by
-- A key that a journal deletes and inserts again.
-- import: merge/journal
-- Surrogate keys, the unknown member and placeholders.
-- import: merge/dimension
-- A database without transactions.
-- import: merge/at_once
