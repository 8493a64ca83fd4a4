/* km
description: Keep every version of each key, with the half-open period in which it was valid.
requires: [key]
options:
  deletes: {type: enum, values: [ignore, close], default: ignore, journal_default: close, help: What happens to a key that the source no longer has}
  deleted_when: {type: condition, help: "Marks a source row that closes its key"}
  effective: {type: column, help: "Date versions by this column rather than by the run's clock, in whatever order rows arrive"}
  surrogate_key: {type: name, help: "Adds an integer column of this name that identifies each version for good"}
  unknown_member: {type: map, help: "Adds a row with the surrogate key -1: true, or a map of its values"}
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
  {{ else if and (eq .Options.backdate "every_key") (not .Options.initial_from) }}backdate needs initial_from
  {{ else if ne (not .Options.current_value) (not .Options.closed_value) }}set both current_value and closed_value
  {{ end }}
grain: '{{ if .Options.effective }}key_time{{ else if .Journal }}key_change{{ else }}key{{ end }}'
time: '{{ .Options.effective }}'
markers: '{{ .Options.deleted_when }}'
on_change: version
removes: '{{ eq .Options.deletes "close" }}'
validity: {from: '{{ .Options.valid_from }}', to: '{{ .Options.valid_to }}'}
live: '{{ include "scd2_open" . }}'
adds:
  - {name: '{{ .Options.surrogate_key }}', type: bigint}
  - {name: '{{ .Options.valid_from }}', type: '{{ with .Options.effective }}{{ .Type }}{{ else }}timestamptz{{ end }}'}
  - {name: '{{ .Options.valid_to }}', type: '{{ with .Options.effective }}{{ .Type }}{{ else }}timestamptz{{ end }}'}
  - name: '{{ .Options.is_current }}'
    type: '{{ with .Options.current_value }}{{ if has . (list "true" "false") }}boolean{{ else if regexMatch "^-?[0-9]+$" . }}integer{{ else }}text{{ end }}{{ else }}boolean{{ end }}'
indexes:
  - {columns: '{{ names .Key (column .Options.valid_from) }}', unique: true, deferred: true}
  - {columns: '{{ with .Options.surrogate_key }}{{ column . }}{{ end }}', primary: true, deferred: true}
state:
  - name: '{{ if .Options.effective }}events{{ end }}'
    columns: not version
    adds: 'km__at {{ (column .Options.valid_from).Type }}; km__deleted integer'
    index: '{{ names .Key }}'
  - {name: '{{ if .Options.surrogate_key }}numbers{{ end }}', adds: highest bigint}
rules:
  - name: '{{ if .Options.effective }}effective_tie{{ end }}'
    message: another row has the same key and {{ .Options.effective.Name }}, and different values
    violated: '{{ include "scd2_tied" . }}'
  - name: '{{ if and .Options.effective .Target.Exists }}effective_stored{{ end }}'
    message: the history has a different row for this key and {{ .Options.effective.Name }}
    violated: '{{ include "scd2_contradicts" . }}'
*/

-- The steps come in groups: for any history, for history by the run's clock, and for history by events, which come
-- from `effective` or from a journal. Their shared pieces are in fragments/scd2.sql.

-- step: leave_room dialect=postgres
{{ include "leave_room" . }}

-- A dimension that other tools filled must mean by "open" what the options say, or every key would look new.
-- step: adopt assert
{{ if .Adopting }}
{{ $to := column .Options.valid_to }}
SELECT 'the target has a version that ends at ' || coalesce({{ text "t" $to }}, 'NULL') || ', and the options do not agree on whether it is open; set open_end, current_value and closed_value to what the table uses'
FROM {{ .Target }} t
WHERE {{ include "scd2_member" . }} AND (
  {{ with .Options.is_current }}
  CASE WHEN t.{{ column . }} = {{ include "scd2_current" $ }} THEN 1 ELSE 0 END <> CASE WHEN {{ include "scd2_open" $ }} THEN 1 ELSE 0 END
  {{ else }}
  NOT ({{ include "scd2_open" . }}) AND t.{{ $to }} >= {{ typed $to "2099-01-01 00:00:00" }}
  {{ end }})
{{ end }}

-- step: adopt_one_open assert
{{ if .Adopting }}
SELECT 'the target has more than one open version of the key ' || min({{ text "t" (first .Key) }}) || '; close all but one'
FROM {{ .Target }} t WHERE {{ include "scd2_open" . }}
GROUP BY {{ comparable "t" .Key }} HAVING count(*) > 1
{{ end }}

-- History by the run's clock.

-- step: first_load counts=inserted if=in_steps
{{ if and .Target.Empty (not (include "scd2_by_events" .)) }}
INSERT INTO {{ .Target }} ({{ include "scd2_written" . }})
{{ include "scd2_additions" . }}
{{ end }}

-- step: count_first_load counts=query if=at_once
{{ if and .Target.Empty (not (include "scd2_by_events" .)) }}SELECT {{ include "scd2_added" . }} AS inserted{{ end }}

-- One pass finds every key that is new, changed or marked as deleted. km__from is its open version's start.
-- step: changes create=changes if=scd2_by_clock
{{ $new := print "t." (first .Key) " IS NULL" }}
{{ $marker := include "scd2_marker" . }}
SELECT
  {{ range .Columns }}
  {{ if eq .OnChange "keep" }}CASE WHEN {{ $new }}{{ if .New }} OR t.{{ . }} IS NULL{{ end }} THEN s.{{ . }} ELSE t.{{ . }} END AS {{ . }},
  {{ else }}s.{{ . }},
  {{ end }}
  {{ end }}
  t.{{ column .Options.valid_from }} AS km__from,
  CASE WHEN {{ $new }} THEN 1 ELSE 0 END AS km__new,
  CASE WHEN {{ $new }} THEN 0 WHEN {{ $marker }} = 1 OR {{ include "scd2_versioned" . }} THEN 1 ELSE 0 END AS km__closes,
  {{ $marker }} AS km__deleted
FROM {{ .Flow }} s
LEFT JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "scd2_open" . }}
WHERE {{ $new }}{{ if .Options.deleted_when }} AND {{ $marker }} = 0 OR NOT {{ $new }} AND ({{ $marker }} = 1{{ end }}
  OR {{ differs "s" "t" (cols "not (key or keep or ignore)") }}
  {{ range cols "new and keep" }} OR t.{{ . }} IS NULL AND s.{{ . }} IS NOT NULL{{ end }}{{ if .Options.deleted_when }}){{ end }}

-- The versions that end now.
-- step: closing create=closing if=scd2_by_clock
SELECT {{ names .Key }}, km__from FROM {{ work "changes" }} WHERE km__closes = 1
{{ if eq .Options.deletes "close" }}
UNION ALL
SELECT {{ .Key | each "t.{col}" | join ", " }}, t.{{ column .Options.valid_from }}
FROM {{ .Missing }} s JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "scd2_open" . }}
{{ end }}

-- The last version of each key that returns after a delete.
-- step: returning create=returning if=scd2_by_clock
SELECT * FROM (
  SELECT {{ cols "key or keep" | each "t.{col}" | join ", " }}, t.{{ column .Options.valid_to }} AS km__to,
    row_number() OVER (PARTITION BY {{ comparable "t" .Key }} ORDER BY t.{{ column .Options.valid_from }} DESC) AS km__rank
  FROM {{ work "changes" }} s JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "scd2_member" . }}
  WHERE s.km__new = 1 AND t.{{ column .Options.valid_to }} IS NOT NULL
) t WHERE km__rank = 1

-- step: clock assert if=scd2_by_clock
{{ $now := include "scd2_now" . }}{{ $from := column .Options.valid_from }}
SELECT {{ literal (print "the run's clock, " .Clock ", is not after ") }} || {{ text "late" $from }} || ', when a key that changes now last changed; run with a later clock'
FROM (
  SELECT km__from AS {{ $from }} FROM {{ work "closing" }} WHERE km__from >= {{ $now }}
  UNION ALL
  SELECT km__to FROM {{ work "returning" }} WHERE km__to > {{ $now }}
) late
ORDER BY {{ $from }} DESC FETCH FIRST 1 ROWS ONLY

-- step: count counts=query if=scd2_by_clock
SELECT inserted, updated, (SELECT count(*) FROM {{ work "closing" }}) - replaced AS deleted
FROM (
  SELECT count(CASE WHEN km__new = 1 THEN 1 END) AS inserted, count(CASE WHEN km__new = 0 THEN 1 END) AS updated,
    count(CASE WHEN km__closes = 1 AND km__deleted = 0 THEN 1 END) AS replaced
  FROM {{ work "changes" }}
) s

-- step: close if=scd2_clock_steps
{{ include "update_from" (dict "Table" .Target "Set" (include "scd2_closing" .) "From" (work "closing")
  "Where" (list (matches "s" "t" .Key) (include "scd2_open" .))) }}

-- step: overwrite if=scd2_clock_steps
{{ if cols "overwrite or overwrite_all or new" }}
{{ include "update_from" (dict "Table" .Target "Set" (include "assign" (cols "not key")) "From" (work "changes")
  "Where" (list "s.km__new = 0 AND s.km__closes = 0" (matches "s" "t" .Key) (include "scd2_open" .))) }}
{{ end }}

-- step: overwrite_all if=scd2_clock_steps
{{ with cols "overwrite_all" }}
{{ include "update_from" (dict "Table" $.Target "Set" (include "assign" .) "From" (work "changes")
  "Where" (list "s.km__deleted = 0" (matches "s" "t" $.Key) (include "scd2_member" $) (differs "s" "t" .))) }}
{{ end }}

-- step: open if=scd2_clock_steps
INSERT INTO {{ .Target }} ({{ include "scd2_written" . }})
{{ include "scd2_additions" . }}

-- History by `effective`. Every row is an event, and a key's history is a function of the set of its events, so order
-- and batching cannot matter. The state table `events` remembers each event's key, time and unversioned columns; its
-- versioned columns are those of the version that covers it.

-- step: forget when=effective
{{ $from := column .Options.valid_from }}
{{ if ne .Options.effective.Family "time" }}
  {{ fail (print "the effective column " .Options.effective.Name " is " .Options.effective.Type "; give it `type: timestamp`, timestamptz or date") }}
{{ else if not ($from.Holds .Options.effective) }}
  {{ fail (print $from.Name " is " $from.Type ", which cannot hold every value of the effective column") }}
{{ end }}
{{ if .Target.Empty }}DELETE FROM {{ .State.events }} WHERE km__deleted = 0{{ end }}

-- step: fill_events when=effective
{{ with cols "new and not version" }}
{{ $to := column $.Options.valid_to }}
{{ include "update_from" (dict "Table" $.State.events "Set" (include "assign" .) "From" $.Target
  "Where" (list (matches "s" "t" $.Key) (print "s." (column $.Options.valid_from) " <= t.km__at") (print "(s." $to " IS NULL OR t.km__at < s." $to ")"))) }}
{{ end }}

-- step: novel when=effective create=novel
SELECT * FROM {{ include "scd2_novel" . }} s

-- All events of the keys that get a new one, in order. A stored event stands, unless the flow brings new columns for it.
-- step: timeline when=effective create=timeline
{{ $refill := cols "new" }}
{{ $same_key := print "(PARTITION BY " (comparable "s" .Key) ")" }}{{ $same_time := print "(PARTITION BY " (comparable "s" .Key) ", km__at)" }}
SELECT {{ names .Columns }}, km__at, km__deleted, km__version, km__remembered, km__copies, km__last_stored,
  CASE WHEN km__from_flow = 1 THEN 1 ELSE 0 END AS km__fresh,
  row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY km__at) AS km__n
FROM (
  SELECT s.*, max(km__from_flow) OVER {{ $same_key }} AS km__touched, max(km__stored_at) OVER {{ $same_key }} AS km__last_stored
  FROM (
    SELECT {{ names .Columns }}, km__at, km__deleted, km__from_flow,
      row_number() OVER (PARTITION BY {{ comparable "s" .Key }}, km__at ORDER BY km__from_flow{{ if $refill }} DESC{{ end }}) AS km__rank,
      max(km__version) OVER {{ $same_time }} AS km__version,
      max(km__remembered) OVER {{ $same_time }} AS km__remembered,
      max(CASE WHEN km__from_flow = 0 THEN km__at END) OVER {{ $same_time }} AS km__stored_at,
      sum(km__from_flow) OVER {{ $same_time }} AS km__copies
    FROM (
      SELECT {{ names .Columns }}, km__at, km__deleted, km__version, km__remembered, 0 AS km__from_flow
      FROM (WITH km__novel AS {{ if eq .Dialect.Name "postgres" }}NOT MATERIALIZED {{ end }}(SELECT * FROM {{ work "novel" }}), {{ include "scd2_stored" . }}) s
      UNION ALL
      SELECT {{ names .Columns }}, {{ include "scd2_event_time" . }}, {{ include "scd2_marker" . }}, NULL, 0, 1
      FROM {{ work "novel" }} s
    ) s
  ) s
  WHERE km__rank = 1
) s
WHERE km__touched = 1

-- History from a journal. The events are each key's last stored version and then its changes, in log order. Each is at
-- least a microsecond after the one before, since commit times can tie.
-- step: log_timeline create=timeline
{{ if and .Journal (not .Options.effective) }}
{{ $from := column .Options.valid_from }}
{{ if not ($from.Holds .Journal.CommittedAt) }}{{ fail (print $from.Name " is " $from.Type ", which cannot hold a commit's time") }}{{ end }}
WITH km__last AS (
  SELECT * FROM (
    SELECT {{ .Columns | each "t.{col}" | join ", " }}, t.{{ $from }} AS km__from,
      CASE WHEN {{ include "scd2_open" . }} THEN NULL ELSE t.{{ column .Options.valid_to }} END AS km__to,
      row_number() OVER (PARTITION BY {{ comparable "t" .Key }} ORDER BY t.{{ $from }} DESC) AS km__rank
    FROM {{ .Target }} t
    WHERE {{ include "scd2_member" . }} AND EXISTS (SELECT 1 FROM {{ .Flow }} s WHERE {{ matches "s" "t" .Key }})
  ) t WHERE km__rank = 1
)
SELECT {{ names .Columns }}, km__deleted, km__version, km__fresh, km__n, 1 AS km__copies, CAST(NULL AS {{ $from.Type }}) AS km__last_stored,
  CASE WHEN km__fresh = 0 THEN km__at ELSE {{ include "scd2_spaced" . }} END AS km__at
FROM (
  SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY km__order) AS km__n
  FROM (
    SELECT {{ names .Columns }}, km__from AS km__at, 0 AS km__deleted, km__from AS km__version, 0 AS km__fresh, -2 AS km__order FROM km__last
    UNION ALL
    SELECT {{ names .Columns }}, km__to, 1, NULL, 0, -1 FROM km__last WHERE km__to IS NOT NULL
    UNION ALL
    SELECT {{ names .Columns }}, CAST({{ .Journal.CommittedAt }} AS {{ $from.Type }}), greatest({{ .Journal.Gone }}, {{ include "scd2_marker" . }}), NULL, 1, {{ .Journal.Position }}
    FROM {{ .Flow }} s
  ) s
) s
{{ end }}

-- Either timeline now becomes history.

-- Cuts each timeline into runs of like events; km__first is the event that starts a run. No run holds the starts of
-- two stored versions, so a version and its surrogate key never disappear.
-- step: runs if=scd2_by_events create=runs
{{ $same_key := print "(PARTITION BY " (comparable "s" .Key) ")" }}
{{ $so_far := print "(PARTITION BY " (comparable "s" .Key) " ORDER BY km__n ROWS UNBOUNDED PRECEDING)" }}
SELECT {{ names .Key }}, km__n, km__at, km__deleted, km__version, km__fresh, km__alters, km__returns, km__last_stored,
  max(CASE WHEN km__breaks = 1 OR km__version IS NOT NULL AND km__earlier_version >= km__last_break THEN km__n END) OVER {{ $so_far }} AS km__first,
  min(CASE WHEN km__deleted = 0 THEN km__n END) OVER {{ $same_key }} AS km__oldest,
  max(CASE WHEN km__deleted = 0 THEN km__n END) OVER {{ $same_key }} AS km__newest,
  count(km__version) OVER {{ $same_key }} AS km__versions
FROM (
  SELECT s.*, max(CASE WHEN km__breaks = 1 THEN km__n END) OVER {{ $so_far }} AS km__last_break,
    max(CASE WHEN km__version IS NOT NULL THEN km__n END) OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY km__n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS km__earlier_version
  FROM (
    SELECT {{ .Key | each "s.{col}" | join ", " }}, s.km__n, s.km__at, s.km__deleted, s.km__version, s.km__fresh, s.km__last_stored,
      CASE WHEN s.km__deleted <> coalesce(t.km__deleted, 1) OR s.km__deleted = 0
        AND ({{ if .Options.effective }}{{ differs "s" "t" (cols "version") }}{{ else }}{{ include "scd2_versioned" . }}{{ end }}) THEN 1 ELSE 0 END AS km__breaks,
      CASE WHEN s.km__deleted = 0 AND {{ differs "s" "t" (cols "overwrite or overwrite_all or new and version") }} THEN 1 ELSE 0 END AS km__alters,
      coalesce(t.km__deleted, 1) - s.km__deleted AS km__returns
    FROM {{ work "timeline" }} s
    LEFT JOIN {{ work "timeline" }} t ON {{ matches "s" "t" .Key }} AND t.km__n = s.km__n - 1
  ) s
) s

-- The history as it should be. km__version is the start of the stored version that a row stands for, if any.
-- step: versions if=scd2_by_events create=versions
{{ $from := column .Options.valid_from }}
{{ $event := dict "" "b" "version" "b" "ignore" "b" "overwrite" "e" "keep" "o" "overwrite_all" "n" }}
{{ $fills := and (not .Options.effective) (cols "new") }}
{{ $same_run := print "(PARTITION BY " (comparable "s" .Key) ", km__first)" }}
SELECT {{ range .Columns }}{{ if and $fills .New }}coalesce({{ index $event .OnChange }}.{{ . }}, e.{{ . }}) AS {{ . }}{{ else }}{{ index $event .OnChange }}.{{ . }}{{ end }}, {{ end }}
  {{ if and .Options.initial_from (or .Options.effective .Target.Empty (eq .Options.backdate "every_key")) }}
  CASE WHEN r.km__first = r.km__oldest{{ if not .Options.effective }} AND r.km__versions = 0{{ end }}
    THEN least(b.km__at, {{ typed $from .Options.initial_from }}) ELSE b.km__at END
  {{ else }}b.km__at{{ end }} AS km__from,
  r.km__to, r.km__version
FROM (
  SELECT s.*, lead(km__start) OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY km__first) AS km__to
  FROM (
    SELECT {{ names .Key }}, km__n, km__first, km__oldest, km__newest, km__versions, km__deleted, km__at AS km__start,
      max(km__n) OVER {{ $same_run }} AS km__last, max(km__version) OVER {{ $same_run }} AS km__version
    FROM {{ work "runs" }} s
  ) s
  WHERE km__n = km__first
) r
JOIN {{ work "timeline" }} b ON {{ matches "b" "r" .Key }} AND b.km__n = r.km__first
{{ if or $fills (cols "overwrite") }}JOIN {{ work "timeline" }} e ON {{ matches "e" "r" .Key }} AND e.km__n = r.km__last{{ end }}
{{ if cols "keep" }}JOIN {{ work "timeline" }} o ON {{ matches "o" "r" .Key }} AND o.km__n = r.km__oldest{{ end }}
{{ if cols "overwrite_all" }}JOIN {{ work "timeline" }} n ON {{ matches "n" "r" .Key }} AND n.km__n = r.km__newest{{ end }}
WHERE r.km__deleted = 0

-- step: count_events if=scd2_by_events counts=query
SELECT count(CASE WHEN km__opens_key = 1 THEN 1 END) AS inserted,
  count(CASE WHEN km__opens_key = 0{{ if not .Options.effective }} AND km__deleted = 0{{ end }} THEN 1 END) AS updated,
  count(DISTINCT CASE WHEN km__deleted = 1 THEN {{ fingerprint "s" .Key }} END) AS deleted,
  min(CASE WHEN km__at < km__last_stored THEN km__at END) AS restated_from
FROM (
  SELECT s.*, CASE WHEN {{ if .Options.effective }}km__versions = 0 AND km__n = km__oldest{{ else }}km__returns = 1{{ end }} THEN 1 ELSE 0 END AS km__opens_key
  FROM {{ work "runs" }} s
  WHERE km__fresh = 1 AND (km__n = km__first OR km__alters = 1)
) s

-- step: count_copies when=effective counts=query
SELECT coalesce(sum(km__copies - 1), 0) AS superseded FROM {{ work "timeline" }} WHERE km__fresh = 1

-- step: restate if=scd2_event_steps
{{ if not .Target.Empty }}
{{ include "update_from" (dict "Table" .Target "Set" (include "scd2_restating" .) "From" (work "versions")
  "Where" (list (matches "s" "t" .Key) (print "t." (column .Options.valid_from) " = s.km__version") (include "scd2_member" .) (include "scd2_misstated" .))) }}
{{ end }}

-- A journal's timeline lacks the older versions.
-- step: restate_older if=scd2_event_steps
{{ if and (cols "overwrite_all") (not .Options.effective) }}
{{ include "update_from" (dict "Table" .Target "Set" (include "assign" (cols "overwrite_all")) "From" (include "scd2_one_version" .)
  "Where" (list "s.km__rank = 1" (matches "s" "t" .Key) (include "scd2_member" .) (differs "s" "t" (cols "overwrite_all")))) }}
{{ end }}

-- step: add_versions if=scd2_event_steps
INSERT INTO {{ .Target }} ({{ include "scd2_written" . }})
{{ include "scd2_additions" . }}

-- step: refill_events when=effective
{{ with cols "new and not version" }}
{{ include "update_from" (dict "Table" $.State.events "Set" (include "assign" .) "From" (work "timeline")
  "Where" (list "s.km__fresh = 1 AND s.km__at = t.km__at" (matches "s" "t" $.Key))) }}
{{ end }}

-- step: remember when=effective
INSERT INTO {{ .State.events }} ({{ names (cols "not version") }}, km__at, km__deleted)
SELECT {{ names (cols "not version") }}, km__at, km__deleted FROM {{ work "timeline" }} WHERE km__remembered = 0

-- Any history again. A number is not given out twice, even after someone has deleted its version.
-- step: highest_number if=scd2_numbers
MERGE INTO {{ .State.numbers }} t
USING (
  SELECT highest FROM (SELECT {{ include "scd2_highest" . }}{{ if include "at_once" . }} + {{ include "scd2_added" . }}{{ end }} AS highest{{ .Dialect.NoTable }}) s
  WHERE highest > (SELECT coalesce(max(highest), 0) FROM {{ .State.numbers }})
) s ON (1 = 1)
WHEN MATCHED THEN UPDATE SET highest = s.highest
WHEN NOT MATCHED THEN INSERT (highest) VALUES (s.highest)

-- The unknown member is the row for facts whose key has no version.
-- step: unknown_member when=unknown_member if=in_steps
{{ $number := column .Options.surrogate_key }}
INSERT INTO {{ .Target }} ({{ include "scd2_unknown_columns" . }})
{{ if and $number.HasDefault (eq .Dialect.Name "postgres") }}OVERRIDING SYSTEM VALUE{{ end }}
SELECT {{ include "scd2_unknown_values" . }}{{ .Dialect.NoTable }}
WHERE NOT EXISTS (SELECT 1 FROM {{ .Target }} WHERE {{ $number }} = -1)

-- step: write if=at_once replaces=first_load,close,overwrite,overwrite_all,open,restate,restate_older,add_versions,unknown_member
{{ include "scd2_at_once" . }}
