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
invalid: >-
  {{ if and .Options.effective (eq .Options.deletes "flag") }}`deletes: flag` cannot date a delete by `effective`; set `deletes: ignore`, and deleted_when if the source marks its deletes
  {{ else if cols "overwrite or overwrite_all or keep" }}a satellite's rows never change, so {{ (first (cols "overwrite or overwrite_all or keep")).Name }} can only have `on_change: version` or `ignore`
  {{ else if eq (include "vault_own_source" .) "version" }}a new {{ .Options.record_source }} is no change of the row; give that column `on_change: ignore`
  {{ else }}{{ include "vault_misordered" (dict "Context" . "These" .Key) }}
  {{ end }}
grain: '{{ if .Options.effective }}key_time{{ else if .Journal }}key_change{{ else }}key{{ end }}'
time: '{{ .Options.effective }}'
markers: '{{ .Options.deleted_when }}'
on_change: version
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
state:
  - name: '{{ if .Options.effective }}repeats{{ end }}'
    columns: key or time
    adds: 'km__from {{ .Options.effective.Type }}; km__loaded {{ (column .Options.load_date).Type }}'
    index: '{{ names .Key }}'
rules:
  - name: '{{ if .Options.effective }}effective_tie{{ end }}'
    message: another row has the same key and {{ .Options.effective.Name }}, and different values
    violated: '{{ include "scd2_tied" . }}'
  - name: '{{ if and .Options.effective (not .Target.Empty) (.Target.Has .Options.effective) }}effective_stored{{ end }}'
    message: the satellite has a different row for this key and {{ .Options.effective.Name }}
    violated: '{{ include "contradicts" . }}'
*/

-- There are three ways to find the changes: by the run's clock, from a journal, and by `effective`. Each leaves the
-- rows to insert in work "changes", with km__deleted, km__new, km__fresh (the row is the flow's) and km__after (the
-- load date of a stored row that it has to follow). Values are compared column by column, and only changes are hashed.

-- step: adopt assert
{{ include "vault_adopt" (dict "Context" . "Hash" (column .Options.hash_key) "These" .Key) }}

-- step: adopt_order assert
{{ if .Adopting }}
SELECT {{ literal (print "the target's rows of one key are not in order by " (names .Options.effective (column .Options.load_date)) "; give `effective` the value that they were loaded with") }}
FROM {{ .Target }} t
GROUP BY {{ comparable "t" .Key .Options.effective (column .Options.load_date) }}
HAVING count(*) > 1{{ with .Options.effective }} OR count(t.{{ . }}) = 0{{ end }}
{{ end }}

-- By the run's clock: each key has one row, to compare with its newest stored one.

-- step: changes create=changes
{{ if not (or .Options.effective .Journal) }}
SELECT s.*, 1 AS km__fresh, coalesce(t.km__deleted, 1) AS km__new, t.km__loaded AS km__after
FROM (SELECT {{ names .Columns }}, {{ include "scd2_marker" . }} AS km__deleted FROM {{ .Flow }} s) s
LEFT JOIN {{ include "latest" (dict "Context" . "For" .Flow) }} t ON {{ matches "s" "t" .Key }}
WHERE {{ include "changed" . }}
{{ if eq .Options.deletes "flag" }}
UNION ALL
SELECT {{ range .Columns }}{{ if .Key }}t.{{ . }}{{ else }}NULL{{ end }}, {{ end }}1, 0, 0, t.km__loaded
FROM {{ include "latest" (dict "Context" . "For" .Missing) }} t
{{ end }}
{{ end }}

-- From a journal: each key's newest stored row, and then its changes in the order of the log.

-- step: log create=timeline if=by_journal
{{ with column .Options.load_date }}{{ if not (.Holds $.Journal.CommittedAt) }}{{ fail (print .Name " is " .Type ", which cannot order changes that are a microsecond apart") }}{{ end }}{{ end }}
SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY km__order) AS km__n,
  max(km__loaded) OVER (PARTITION BY {{ comparable "s" .Key }}) AS km__after
FROM (
  SELECT {{ names .Columns }}, greatest({{ .Journal.Gone }}, {{ include "scd2_marker" . }}) AS km__deleted,
    CAST(NULL AS {{ (column .Options.load_date).Type }}) AS km__loaded, {{ .Journal.CommittedAt }} AS km__at, {{ .Journal.Position }} AS km__order, {{ .Journal.Gone }} AS km__gone
  FROM {{ .Flow }} s
  UNION ALL
  SELECT {{ names .Columns }}, km__deleted, km__loaded, NULL, -1, 0
  FROM {{ include "latest" (dict "Context" . "For" .Flow) }} t
) s

-- step: log_changes create=changes if=by_journal
SELECT {{ .Columns | each "s.{col}" | join ", " }}, s.km__deleted, 1 - s.km__gone AS km__fresh, coalesce(t.km__deleted, 1) AS km__new, s.km__after, s.km__at,
  row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.km__n) - 1 AS km__ticks
FROM {{ include "with_previous" . }}
WHERE s.km__order >= 0 AND ({{ include "changed" . }})

-- By `effective`. A row that repeats the one before it is not inserted, but the state table `repeats` remembers its
-- time and the stored row that it equals. If a late row comes between the two, it is inserted after all.

-- step: forget when=effective
{{ if .Target.Empty }}DELETE FROM {{ .State.repeats }}{{ end }}

-- The flow's rows for times that are not known yet, and those that bring a known row the value of a later column.
-- step: novel when=effective create=novel
{{ $later := cols "unsteady and version" }}
SELECT {{ range .Columns }}{{ if and .Unsteady (eq .OnChange "version") }}coalesce(s.{{ . }}, k.{{ . }}) AS {{ else }}s.{{ end }}{{ . }}, {{ end }}
  s.km__deleted, CASE WHEN k.km__stored IS NULL THEN 0 ELSE 1 END AS km__completes, CASE WHEN k.km__stored = 1 THEN k.km__loaded END AS km__after
FROM (
  SELECT {{ names .Columns }}, {{ include "scd2_marker" . }} AS km__deleted,
    row_number() OVER (PARTITION BY {{ comparable "s" .Key .Options.effective }} ORDER BY {{ comparable "s" .Options.effective }}) AS km__rank
  FROM {{ .Flow }} s
) s
LEFT JOIN {{ include "known" (dict "Context" . "For" .Flow) }} k ON {{ matches "s" "k" .Key .Options.effective }}
WHERE s.km__rank = 1 AND (k.km__stored IS NULL{{ range $later }} OR s.km__deleted = 0 AND k.{{ . }} IS NULL AND s.{{ . }} IS NOT NULL{{ end }})

-- step: timeline when=effective create=timeline
SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.{{ .Options.effective }}) AS km__n
FROM (
  SELECT {{ names .Columns }}, km__deleted, km__completes, km__after, 1 AS km__fresh, 0 AS km__stored FROM {{ work "novel" }}
  UNION ALL
  SELECT {{ names .Columns }}, km__deleted, 0, CASE WHEN km__stored = 1 THEN km__loaded END, 0, km__stored
  FROM {{ include "known" (dict "Context" . "For" (work "novel")) }} k
  WHERE NOT EXISTS (SELECT 1 FROM {{ work "novel" }} s WHERE {{ matches "s" "k" .Key .Options.effective }})
) s

-- step: effective_changes when=effective create=changes
SELECT {{ .Columns | each "s.{col}" | join ", " }}, s.km__deleted, s.km__fresh, s.km__after, s.km__n,
  CASE WHEN s.km__completes = 0 THEN coalesce(t.km__deleted, 1) ELSE 0 END AS km__new
FROM {{ include "with_previous" . }}
WHERE s.km__stored = 0 AND (s.km__completes = 1 OR t.km__n IS NULL OR {{ include "changed" . }})

-- This comes before the insert: where the two cannot commit together, a note of a row that never arrived does no harm.
-- step: remember when=effective
INSERT INTO {{ .State.repeats }} ({{ names .Key .Options.effective }}, km__from, km__loaded)
SELECT {{ each "s.{col}" .Key .Options.effective | join ", " }}, t.{{ .Options.effective }}, CASE WHEN t.km__stored = 1 THEN t.km__after ELSE {{ include "vault_now" . }} END
FROM (
  SELECT {{ each "s.{col}" .Key .Options.effective | join ", " }}, s.km__n, s.km__fresh,
    max(CASE WHEN s.km__stored = 1 OR c.km__n IS NOT NULL THEN s.km__n END) OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.km__n ROWS UNBOUNDED PRECEDING) AS km__equal
  FROM {{ work "timeline" }} s LEFT JOIN {{ work "changes" }} c ON {{ matches "s" "c" .Key }} AND c.km__n = s.km__n
) s
JOIN {{ work "timeline" }} t ON {{ matches "s" "t" .Key }} AND t.km__n = s.km__equal
WHERE s.km__fresh = 1 AND s.km__equal < s.km__n

-- Any of the three again.

-- step: clock assert
{{ if not (or .Target.Empty (include "by_journal" .)) }}
SELECT {{ literal (print "the run's clock, " .Clock ", is not after the load date of a row that changes now; run with a later clock") }}
FROM {{ work "changes" }} s WHERE km__after >= {{ include "vault_now" . }}
HAVING count(*) > 0
{{ end }}

-- step: count counts=query
SELECT count(CASE WHEN km__fresh = 1 AND km__new = 1 AND km__deleted = 0 THEN 1 END) AS inserted,
  count(CASE WHEN km__fresh = 1 AND (km__new = 0 OR km__deleted = 1) THEN 1 END) AS updated,
  count(CASE WHEN km__deleted = 1 THEN 1 END) AS deleted
FROM {{ work "changes" }}

-- A journal's changes of one key are loaded a microsecond apart, so that the load date orders them.
-- step: insert
{{ $flag := column .Options.is_deleted }}{{ $now := include "vault_now" . }}{{ $commits := and (include "by_journal" .) .Options.changed_at }}
INSERT INTO {{ .Target }} ({{ include "vault_written" . }}, {{ if $commits }}{{ column $commits }}, {{ end }}{{ names (column .Options.hash_diff) $flag .Columns }})
SELECT {{ digest "s" .Key }},
  {{ if include "by_journal" . }}{{ $behind := print "CASE WHEN s.km__after >= " $now }}
  {{ include "microseconds_later" (list (print $behind " THEN s.km__after ELSE " $now " END") (print "(s.km__ticks + " $behind " THEN 1 ELSE 0 END)") (column .Options.load_date).Type) }}
  {{ else }}{{ $now }}{{ end }}{{ include "vault_source" . }},{{ if $commits }} s.km__at,{{ end }}
  CASE WHEN s.km__deleted = 0 THEN {{ digestByName "s" (cols "version") }} END,
  CASE WHEN s.km__deleted = 1 THEN {{ include "yes" . }} ELSE {{ typed $flag (ternary "false" "0" (eq $flag.Family "boolean")) }} END
  {{- range .Columns }}, {{ if eq .OnChange "version" }}CASE WHEN s.km__deleted = 0 THEN s.{{ . }} END{{ else }}s.{{ . }}{{ end }}{{ end }}
FROM {{ work "changes" }} s

-- fragment: by_journal
{{ if and .Journal (not .Options.effective) }}yes{{ end }}

-- fragment: yes
{{ with column .Options.is_deleted }}{{ typed . (ternary "true" "1" (eq .Family "boolean")) }}{{ end }}

-- 1 for a stored row t that stands for a delete, else 0.
-- fragment: deleted
CASE WHEN t.{{ column .Options.is_deleted }} = {{ include "yes" . }} THEN 1 ELSE 0 END

-- Holds for the last row t of its key. Looking for a later row instead would compare all pairs of a long history.
-- fragment: newest
{{ $loaded := column .Options.load_date }}{{ $same := print "FROM " .Target " n WHERE " (matches "n" "t" .Key) -}}
{{ with .Options.effective }}t.{{ . }} = (SELECT max(n.{{ . }}) {{ $same }}) AND {{ end -}}
t.{{ $loaded }} = (SELECT max(n.{{ $loaded }}) {{ $same }}{{ with .Options.effective }} AND n.{{ . }} = t.{{ . }}{{ end }})

-- The row that was loaded last of each key in .For.
-- fragment: latest
{{ $for := .For }}{{ with .Context }}{{ $loaded := column .Options.load_date -}}
(SELECT {{ names .Columns }}, km__deleted, km__loaded FROM (
  SELECT {{ names .Columns }}, {{ include "deleted" . }} AS km__deleted, t.{{ $loaded }} AS km__loaded, max(t.{{ $loaded }}) OVER (PARTITION BY {{ comparable "t" .Key }}) AS km__last
  FROM {{ .Target }} t WHERE EXISTS (SELECT 1 FROM {{ $for }} s WHERE {{ matches "s" "t" .Key }})
) t WHERE km__loaded = km__last)
{{- end }}

-- Holds if s says something else than t, the row before it, which may be missing.
-- fragment: changed
s.km__deleted <> coalesce(t.km__deleted, 1) OR s.km__deleted = 0 AND {{ differs "s" "t" (cols "version") }}

-- fragment: with_previous
{{ work "timeline" }} s LEFT JOIN {{ work "timeline" }} t ON {{ matches "s" "t" .Key }} AND t.km__n = s.km__n - 1

-- What earlier runs were told of the keys in .For: one row for each key and time. Checks precede new columns.
-- fragment: known
{{ $for := .For }}{{ with .Context }}{{ $c := . }}{{ $at := .Options.effective }}{{ $loaded := column .Options.load_date }}
{{ $values := "" }}
{{ range cols "not time" }}{{ $values = print $values (ternary (print "t." .) (print "CAST(NULL AS " .Type ") AS " .) ($c.Target.Has .)) ", " }}{{ end }}
(SELECT * FROM (
  SELECT k.*, row_number() OVER (PARTITION BY {{ comparable "k" .Key $at }} ORDER BY km__stored DESC, km__loaded DESC) AS km__rank
  FROM (
    SELECT {{ $values }}t.{{ $at }}, {{ include "deleted" . }} AS km__deleted, t.{{ $loaded }} AS km__loaded, 1 AS km__stored
    FROM {{ .Target }} t WHERE EXISTS (SELECT 1 FROM {{ $for }} s WHERE {{ matches "s" "t" .Key }})
    UNION ALL
    SELECT {{ $values }}r.{{ $at }}, {{ include "deleted" . }}, t.{{ $loaded }}, 0
    FROM {{ .State.repeats }} r JOIN {{ .Target }} t ON {{ matches "r" "t" .Key }} AND t.{{ $at }} = r.km__from AND t.{{ $loaded }} = r.km__loaded
    WHERE EXISTS (SELECT 1 FROM {{ $for }} s WHERE {{ matches "s" "r" .Key }})
  ) k
) k WHERE km__rank = 1)
{{ end }}

-- In a column that has not always been filled, NULL contradicts nothing.
-- fragment: contradicts
EXISTS (SELECT 1 FROM {{ include "known" (dict "Context" . "For" .Flow) }} k
  WHERE {{ matches "k" "f" .Key .Options.effective }} AND (k.km__deleted <> {{ with .Options.deleted_when }}f.{{ . }}{{ else }}0{{ end }}
    OR k.km__deleted = 0 AND ({{ differs "k" "f" (cols "version and not unsteady") }}
    {{ range cols "version and unsteady" }} OR k.{{ . }} IS NOT NULL AND f.{{ . }} IS NOT NULL AND {{ differs "k" "f" . }}{{ end }})))
