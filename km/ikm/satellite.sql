/* km
description: Insert a row into a Data Vault satellite whenever a key's values change, or it is deleted.
requires: [key]
options:
  deletes: {type: enum, values: [ignore, flag], default: ignore, journal_default: flag, help: "What happens to a key that the source no longer has: `flag` inserts a row that says so"}
  deleted_when: {type: condition, help: Marks a source row that deletes its key}
  effective: {type: column, help: "Orders a key's rows, so that a batch may hold several, and they may arrive in any order"}
  source: {type: string, help: "The record source of the rows; by default the mapping's name"}
  hash_key: {type: name, default: hash_key, help: The column for the hash of the key}
  hash_diff: {type: name, default: hash_diff, help: The column for the hash of the compared columns}
  load_date: {type: name, default: load_date, help: The column for the run's clock}
  record_source: {type: name, default: record_source, help: "The column for the record source, which the mapping may fill itself"}
  is_deleted: {type: name, default: is_deleted, help: The column that flags a delete}
  changed_at: {type: name, default: changed_at, help: "The column for a journal's commit time, or false for none"}
  hub_key: {type: map, help: "Pairs the names in the key of its hub or link with its own, where they differ: {region: shop, order_no: receipt}"}
invalid: >-
  {{ if and .Options.effective (eq .Options.deletes "flag") }}`deletes: flag` cannot date a delete by `effective`; set `deletes: ignore`, and deleted_when if the source marks its deletes
  {{ else if cols "overwrite or overwrite_all or keep" }}a satellite's rows never change, so {{ (first (cols "overwrite or overwrite_all or keep")).Name }} can only have `on_change: version` or `ignore`
  {{ else if eq (include "vault_own_source" .) "version" }}a new {{ .Options.record_source }} is no change of the row; give that column `on_change: ignore`
  {{ else }}{{ include "unpaired" . }}
  {{ end }}

# The flow that it takes.
grain: '{{ if .Options.effective }}key_time{{ else if .Journal }}key_change{{ else }}key{{ end }}'
time: '{{ .Options.effective }}'
markers: '{{ .Options.deleted_when }}'
on_change: version

# The target that it keeps.
removes: '{{ eq .Options.deletes "flag" }}'
live: '{{ include "deleted" . }} = 0 AND {{ include "newest" . }}'
adds:
  - {name: '{{ .Options.hash_key }}', type: varchar(64)}
  - {name: '{{ .Options.load_date }}', type: timestamptz}
  - {name: '{{ if include "by_journal" . }}{{ .Options.changed_at }}{{ end }}', type: timestamptz, fill: "NULL"}
  - {name: '{{ if not (include "vault_own_source" .) }}{{ .Options.record_source }}{{ end }}', type: text}
  - {name: '{{ .Options.hash_diff }}', type: varchar(64)}
  - {name: '{{ .Options.is_deleted }}', type: boolean}
indexes:
  - {columns: '{{ names (column .Options.hash_key) .Options.effective (column .Options.load_date) }}', unique: true, deferred: true}
  - {columns: '{{ names .Key .Options.effective (column .Options.load_date) }}', deferred: true}

# For satellite/effective.
state:
  - name: '{{ if .Options.effective }}repeats{{ end }}'
    columns: key or time
    adds: 'km__from {{ .Options.effective.Type }}; km__loaded {{ (column .Options.load_date).Type }}'
    index: '{{ names .Key }}'
rules:
  - name: '{{ if .Options.effective }}effective_tie{{ end }}'
    message: another row has the same key and {{ .Options.effective.Name }}, and different values
    violated: '{{ include "effective_tie" . }}'
  - name: '{{ if and .Options.effective (not .Target.Empty) (.Target.Has .Options.effective) }}effective_stored{{ end }}'
    message: the satellite has a different row for this key and {{ .Options.effective.Name }}
    violated: '{{ include "contradicts" . }}'
*/

--   1. Check a satellite that another tool has filled, the first time that it is loaded.
--   2. Find the rows that say something new. Values are compared column by column.
--   3. Hash those rows and insert them. Nothing is ever updated.
-- Everywhere, t is a stored row, and s a row of the flow or of a work table.


-- 1. Adoption.

-- step: adopt assert if=adopting
{{ include "vault_adopt" (dict "Context" . "Hash" (column .Options.hash_key) "These" .Key) }}

-- step: adopt_order assert if=adopting
SELECT {{ literal (print "the target's rows of one key are not in order by " (names .Options.effective (column .Options.load_date)) "; give `effective` the value that they were loaded with") }}
FROM {{ .Target }} t
GROUP BY {{ comparable "t" .Key .Options.effective (column .Options.load_date) }}
HAVING count(*) > 1{{ with .Options.effective }} OR count(t.{{ . }}) = 0{{ end }}


-- 2. The changes. There are three ways to find them, and each leaves them in work "changes":
--   km__deleted  1 if the row says that its key is deleted
--   km__new      1 if the key had no row before it, or was deleted
--   km__fresh    1 if it is a row of the flow, and so is counted
--   km__after    the load date of a stored row that it has to follow

-- By the run's clock: each key has one row, to compare with its newest stored one.
-- step: changes create=changes if=by_clock
SELECT s.*, 1 AS km__fresh, coalesce(t.km__deleted, 1) AS km__new, t.km__loaded AS km__after
FROM (SELECT {{ names .Columns }}, {{ include "delete_marker" . }} AS km__deleted FROM {{ .Flow }} s) s
LEFT JOIN {{ include "latest" (dict "Context" . "For" .Flow) }} t ON {{ matches "s" "t" .Key }}
WHERE {{ include "changed" . }}
{{ if eq .Options.deletes "flag" }}
UNION ALL
SELECT {{ range .Columns }}{{ if .Key }}t.{{ . }}{{ else }}NULL{{ end }}, {{ end }}1, 0, 0, t.km__loaded
FROM {{ include "latest" (dict "Context" . "For" .Missing) }} t
{{ end }}

-- Those rows, for the steps of a KM that extends this one.
-- fragment: changes
{{ work "changes" }}

-- import: satellite/journal
-- import: satellite/effective


-- 3. The insert.

-- The load date orders a key's rows, so it has to move forward.
-- step: clock assert if=filled,dated_by_run
SELECT {{ literal (print "the run's clock, " .Clock ", is not after the load date of a row that changes now; run with a later clock") }}
FROM {{ work "changes" }} s WHERE km__after >= {{ include "vault_now" . }}
HAVING count(*) > 0

-- fragment: dated_by_run
{{ if not (include "by_journal" .) }}yes{{ end }}

-- step: count counts=query
SELECT count(CASE WHEN km__fresh = 1 AND km__new = 1 AND km__deleted = 0 THEN 1 END) AS inserted,
  count(CASE WHEN km__fresh = 1 AND (km__new = 0 OR km__deleted = 1) THEN 1 END) AS updated,
  count(CASE WHEN km__deleted = 1 THEN 1 END) AS deleted
FROM {{ work "changes" }}

-- A row that says "deleted" has no hash diff and no values.
-- step: insert modifies=target
{{ $flag := column .Options.is_deleted }}
{{ $commits := and (include "by_journal" .) .Options.changed_at }}
INSERT INTO {{ .Target }} ({{ include "vault_written" . }}, {{ if $commits }}{{ column $commits }}, {{ end }}{{ names (column .Options.hash_diff) $flag .Columns }}){{ .Target.Overriding }}
SELECT {{ digest "s" .Key }},
  {{ if include "by_journal" . }}{{ include "spaced_load_date" . }}{{ else }}{{ include "vault_now" . }}{{ end }}{{ include "vault_source" . }},{{ if $commits }} s.km__at,{{ end }}
  s.km__diff,
  CASE WHEN s.km__deleted = 1 THEN {{ include "flag_on" . }} ELSE {{ typed $flag (ternary "false" "0" (eq $flag.Family "boolean")) }} END
  {{- range .Columns }}, {{ if eq .OnChange "version" }}CASE WHEN s.km__deleted = 0 THEN s.{{ . }} END{{ else }}s.{{ . }}{{ end }}{{ end }}
FROM (SELECT s.*, CASE WHEN s.km__deleted = 0 THEN {{ digestByName "s" (cols "version") }} END AS km__diff FROM {{ work "changes" }} s) s


-- For the header's `invalid`: says if the key would not get the hash that its hub or link gives it.
-- fragment: unpaired
{{ $labels := list }}
{{ with .Options.hub_key }}
  {{ range $c := $.Key }}{{ range $label, $name := $.Options.hub_key.Values }}{{ if eq (lower $name) (lower $c.Name) }}{{ $labels = append $labels $label }}{{ end }}{{ end }}{{ end }}
{{ end }}
{{ if and .Options.hub_key (ne (len $labels) (len .Key)) }}hub_key has to name each column of the mapping's key once
{{ else }}{{ include "vault_unpaired" (dict "Context" . "These" .Key "Labels" $labels "OrLink" true "WayOut" "hub_key") }}
{{ end }}

-- fragment: flag_on
{{ with column .Options.is_deleted }}{{ typed . (ternary "true" "1" (eq .Family "boolean")) }}{{ end }}

-- 1 for a stored row t that stands for a delete, else 0.
-- fragment: deleted
CASE WHEN t.{{ column .Options.is_deleted }} = {{ include "flag_on" . }} THEN 1 ELSE 0 END

-- Holds for the last row t of its key. Looking for a later row instead would compare all pairs of a long history.
-- fragment: newest
{{ $loaded := column .Options.load_date }}{{ $same := print "FROM " (include "correlated" (list .Target "n" .Key .Options.effective $loaded)) " WHERE " (matches "n" "t" .Key) -}}
{{ with .Options.effective }}t.{{ . }} = (SELECT max(n.{{ . }}) {{ $same }}) AND {{ end -}}
t.{{ $loaded }} = (SELECT max(n.{{ $loaded }}) {{ $same }}{{ with .Options.effective }} AND n.{{ . }} = t.{{ . }}{{ end }})

-- The row that was loaded last of each key in .For.
-- fragment: latest
{{ $for := .For }}{{ with .Context }}{{ $loaded := column .Options.load_date -}}
(SELECT {{ names .Columns }}, km__deleted, km__loaded FROM (
  SELECT {{ names .Columns }}, {{ include "deleted" . }} AS km__deleted, t.{{ $loaded }} AS km__loaded, max(t.{{ $loaded }}) OVER (PARTITION BY {{ comparable "t" .Key }}) AS km__last
  FROM {{ .Target }} t WHERE EXISTS (SELECT 1 FROM {{ include "correlated" (list $for "s" .Key) }} WHERE {{ matches "s" "t" .Key }})
) t WHERE km__loaded = km__last)
{{- end }}

-- Holds if s says something else than t, the row before it, which may be missing.
-- fragment: changed
s.km__deleted <> coalesce(t.km__deleted, 1) OR s.km__deleted = 0 AND {{ differs "s" "t" (cols "version") }}

-- Each row s of a timeline, with the row t before it.
-- fragment: with_previous
{{ work "timeline" }} s LEFT JOIN {{ work "timeline" }} t ON {{ matches "s" "t" .Key }} AND t.km__n = s.km__n - 1
