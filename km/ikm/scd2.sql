/* km
description: Keep every version of each key, with the half-open period in which it was valid.
requires: [key]
options:
  deletes: {type: enum, values: [ignore, close], default: ignore, journal_default: close, help: What happens to a key that the source no longer has}
  deleted_when: {type: condition, help: "Marks a source row that closes its key"}
  effective: {type: column, help: "Date versions by this column rather than by the run's clock, in whatever order rows arrive"}
  surrogate_key: {type: name, help: "Adds an integer column of this name that identifies each version for good"}
  unknown_member: {type: map, help: "Adds a row with the surrogate key -1: true, or a map of its values"}
  is_inferred: {type: name, default: is_inferred, help: "The column that flags a placeholder, if a lookup infers members"}
  initial_from: {type: timestamp, help: When the versions of the first load start}
  backdate: {type: enum, values: [first_load, every_key], default: first_load, help: Whose first version starts at initial_from}
  valid_from: {type: name, default: valid_from, help: The column for a version's start}
  valid_to: {type: name, default: valid_to, help: The column for a version's end}
  open_end: {type: timestamp, help: "The end of an open version, in place of NULL"}
  is_current: {type: name, default: is_current, help: "The column that flags the open version, or false for none"}
  current_value: {type: string, help: "The flag of an open version, if not true or 1"}
  closed_value: {type: string, help: "The flag of a closed version, if not false or 0"}
invalid: >-
  {{ if and .Options.effective (eq .Options.deletes "close") }}`deletes: close` cannot date a delete by `effective`; set `deletes: ignore`, and deleted_when if the source marks its deletes
  {{ else if and .Options.unknown_member (not .Options.surrogate_key) }}unknown_member needs a surrogate_key
  {{ else if and .Placeholders .Options.effective (not .Options.initial_from) }}a lookup infers members of this history, so `effective` needs initial_from, which is when a placeholder starts
  {{ else if and (eq .Options.backdate "every_key") (not .Options.initial_from) }}backdate needs initial_from
  {{ else if ne (not .Options.current_value) (not .Options.closed_value) }}set both current_value and closed_value
  {{ end }}

# The flow that it takes, and the checks that it adds to the mapping's.
on_change: version
grain: '{{ if .Options.effective }}key_time{{ else if .Journal }}key_change{{ else }}key{{ end }}'
time: '{{ .Options.effective }}'
markers: '{{ .Options.deleted_when }}'
rules:
  - name: '{{ if .Options.effective }}effective_tie{{ end }}'
    message: another row has the same key and {{ .Options.effective.Name }}, and different values
    violated: '{{ include "effective_tie" . }}'
  - name: '{{ if and .Options.effective .Target.Exists }}effective_stored{{ end }}'
    message: the history has a different row for this key and {{ .Options.effective.Name }}
    violated: '{{ include "contradicts" . }}'

# The target that it keeps.
removes: '{{ eq .Options.deletes "close" }}'
live: '{{ include "is_open" . }}'
validity: {from: '{{ .Options.valid_from }}', to: '{{ .Options.valid_to }}'}
adds:
  - {name: '{{ .Options.surrogate_key }}', type: bigint}
  - {name: '{{ .Options.valid_from }}', type: '{{ with .Options.effective }}{{ .Type }}{{ else }}timestamptz{{ end }}'}
  - {name: '{{ .Options.valid_to }}', type: '{{ with .Options.effective }}{{ .Type }}{{ else }}timestamptz{{ end }}'}
  - {name: '{{ if .Placeholders }}{{ .Options.is_inferred }}{{ end }}', type: boolean, fill: '{{ literal false }}'}
  - name: '{{ .Options.is_current }}'
    type: '{{ with .Options.current_value }}{{ if has . (list "true" "false") }}boolean{{ else if regexMatch "^-?[0-9]+$" . }}integer{{ else }}text{{ end }}{{ else }}boolean{{ end }}'
indexes:
  - {columns: '{{ names .Key (column .Options.valid_from) }}', unique: true, deferred: true}
  - {columns: '{{ with .Options.surrogate_key }}{{ column . }}{{ end }}', primary: true, deferred: true}

# Its own tables, for scd2/effective and scd2/surrogate_key.
state:
  - name: '{{ if .Options.effective }}events{{ end }}'
    columns: not version
    adds: 'km__at {{ (column .Options.valid_from).Type }}; km__deleted integer'
    index: '{{ names .Key }}'
  - {name: '{{ if .Options.surrogate_key }}numbers{{ end }}', adds: highest bigint}
*/

-- This file has the usual case: the flow has one row for each key, and the run's clock dates the versions.
--   1. An empty target takes the flow as it is.
--   2. Otherwise, find what has changed.
--   3. Close the versions that end, and open the new ones.
-- In all the SQL, t is a row of the target, and s is a row of the flow or of a work table. Each special case is a file
-- of its own, imported where its steps run. You can skip them all on a first reading.

-- The fragments for the columns of a version: `is_open` holds for an open version t, `now` is the run's clock, `written`
-- lists the columns of an INSERT, `still_open` gives those after valid_from their values, and `end_now` closes a version.
-- import: scd2/columns
-- Checks a dimension that another tool has filled, the first time that kmrun loads it.
-- import: scd2/adopt
-- Says so if initial_from comes too late for the versions that are stored.
-- import: scd2/initial_from
-- Adds placeholders for the lookups of other mappings, and fills them in.
-- import: scd2/placeholders


-- 1. The first load.

-- step: leave_room
{{ include "leave_room" . }}

-- step: first_load modifies=target counts=inserted if=empty,by_clock
INSERT INTO {{ .Target }} ({{ include "written" . }}){{ .Target.Overriding }}
{{ include "first_versions" . }}

-- fragment: first_versions
SELECT {{ .Columns | each "s.{col}" | join ", " }}, {{ include "first_start" . }}, {{ include "still_open" . }}
FROM {{ .Flow }} s
{{ with .Options.deleted_when }}WHERE s.{{ . }} = 0{{ end }}


-- 2. The changes.

-- Compares the flow with the open versions, and stores the rows that differ, like ODI's I$ table.
-- step: changes create=changes if=filled,by_clock
SELECT {{ include "change" . }}
FROM {{ .Flow }} s
LEFT JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "is_open" . }}
WHERE {{ include "is_change" . }}

-- Holds for a key that is new or changed. A row that deleted_when marks counts only if it has a version to close.
-- fragment: is_change
{{ $new := print "t." (first .Key) " IS NULL" -}}
{{ with .Options.deleted_when -}}
{{ $new }} AND s.{{ . }} = 0 OR NOT {{ $new }} AND (s.{{ . }} = 1 OR {{ include "changed" $ }})
{{- else -}}
{{ $new }} OR {{ include "changed" . }}
{{- end }}

-- Holds if a value differs. A `keep` column that was just added still needs its first value.
-- fragment: changed
{{ differs "s" "t" (cols "not (key or keep or ignore)") }}
{{- range cols "new and keep" }} OR t.{{ . }} IS NULL AND s.{{ . }} IS NOT NULL{{ end }}

-- A change has the mapping's columns, with the stored value in a `keep` column, and these:
--   km__from     the start of the key's open version
--   km__new      1 if the key has no open version
--   km__closes   1 if that version ends now, and 0 if it is only overwritten
--   km__deleted  1 if no version follows it
-- fragment: change
{{ $new := print "t." (first .Key) " IS NULL" }}
  {{ range .Columns }}
  {{ if eq .OnChange "keep" }}CASE WHEN {{ $new }}{{ if .New }} OR t.{{ . }} IS NULL{{ end }} THEN s.{{ . }} ELSE t.{{ . }} END AS {{ . }},
  {{ else }}s.{{ . }},
  {{ end }}
  {{ end }}
  t.{{ column .Options.valid_from }} AS km__from,
  CASE WHEN {{ $new }} THEN 1 ELSE 0 END AS km__new,
  CASE WHEN {{ $new }} THEN 0 WHEN {{ with .Options.deleted_when }}s.{{ . }} = 1 OR {{ end }}{{ include "needs_version" . }} THEN 1 ELSE 0 END AS km__closes,
  {{ include "delete_marker" . }} AS km__deleted

-- Holds if the change needs a new version. The first value of a column that was just added does not.
-- fragment: needs_version
{{ differs "s" "t" (cols "version and not new") }}
{{- range cols "version and new" }} OR t.{{ . }} IS NOT NULL AND {{ differs "s" "t" . }}{{ end }}

-- The versions that end now: those of the changed keys, and with `deletes: close` those of the missing ones.
-- step: closing create=closing if=filled,by_clock
SELECT {{ names .Key }}, km__from FROM {{ work "changes" }} WHERE km__closes = 1
{{ if eq .Options.deletes "close" }}
UNION ALL
SELECT {{ .Key | each "t.{col}" | join ", " }}, t.{{ column .Options.valid_from }}
FROM {{ .Missing }} s JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "is_open" . }}
{{ end }}

-- With `deletes: close`, one FULL JOIN replaces those two steps where a second join for the missing keys would be slow:
-- if there is no index, or on PostgreSQL if the key is text or has several columns, and no slice narrows the search.
-- import: scd2/one_pass

-- fragment: joins_once
{{ if not .Dialect.Indexes }}yes{{ end }}

-- fragment: joins_once dialect=postgres
{{ if and (or (gt (len .Key) 1) (eq (first .Key).Family "text")) (eq .Slice "1 = 1") }}yes{{ end }}

-- Finds the keys that return after a delete, and refuses a clock that is behind the history.
-- import: scd2/returning

-- Counts keys, not versions. A key is deleted if its version ends and no other follows.
-- step: count counts=query if=filled,by_clock
SELECT inserted, updated, (SELECT count(*) FROM {{ work "closing" }}) - replaced AS deleted
FROM (
  SELECT count(CASE WHEN km__new = 1 THEN 1 END) AS inserted, count(CASE WHEN km__new = 0 THEN 1 END) AS updated,
    count(CASE WHEN km__closes = 1 AND km__deleted = 0 THEN 1 END) AS replaced
  FROM {{ work "changes" }}
) s


-- 3. The writes.

-- The shared fragment update_from is an UPDATE ... FROM, in each database's spelling.
-- step: close modifies=target if=filled,by_clock
{{ include "update_from" (dict
  "Table" .Target
  "Set" (include "end_now" .)
  "From" (work "closing")
  "Where" (list (matches "s" "t" .Key) (include "is_open" .))) }}

-- Writes the changes that need no new version.
-- import: scd2/overwrite

-- step: open modifies=target if=filled,by_clock
INSERT INTO {{ .Target }} ({{ include "written" . }}){{ .Target.Overriding }}
{{ include "next_versions" . }}

-- The values are those of s, and the start is `now`, unless the key is returning or initial_from applies.
-- fragment: next_versions
SELECT
{{ include "next_values" . }}
  {{ include "next_start" . }},
  {{ include "still_open" . }}
FROM {{ work "changes" }} s
LEFT JOIN {{ work "returning" }} r ON {{ matches "s" "r" .Key }}
WHERE {{ include "opens_version" . }}

-- fragment: opens_version
s.km__deleted = 0 AND (s.km__new = 1 OR s.km__closes = 1)


-- With `effective` or a journal, rows carry their own times, and none of the steps that have `if=by_clock` runs. These
-- parts put each key's events on a timeline, and turn that into versions.
-- import: scd2/effective
-- import: scd2/journal
-- import: scd2/timeline
-- Numbers the versions, and adds the unknown member.
-- import: scd2/surrogate_key
-- On a database without transactions, one MERGE replaces all the writes.
-- import: scd2/at_once
-- The fragment `changes`, for a KM that extends this one.
-- import: scd2/changes
