-- Part of IKM scd2: the timeline of a mapping with `effective`.
--
-- Every row is an event, and a key's history follows from the set of its events, so order and batching cannot matter.
-- That takes remembering the events that changed nothing: A at 1 and A at 5 are one version, until B at 3 arrives.
-- The state table `events` has each event's key, time and unversioned columns. Its versioned columns are those of the
-- version that covers it.

-- A target that has been emptied starts afresh. Only deletes can have been loaded without leaving a version.
-- step: forget modifies=state:events if=option:effective,empty
DELETE FROM {{ .State.events }} WHERE km__deleted = 0

-- A column that is new to `events` starts with the values of the versions.
-- step: fill_events modifies=state:events if=option:effective,events_lack_columns
{{ $added := cols "new and not version" }}
{{ $from := column .Options.valid_from }}
{{ $to := column .Options.valid_to }}
{{ include "update_from" (dict
  "Table" .State.events
  "Set" (include "assign" $added)
  "From" .Target
  "Where" (list (matches "s" "t" .Key) (print "s." $from " <= t.km__at") (print "(s." $to " IS NULL OR t.km__at < s." $to ")"))) }}

-- fragment: events_lack_columns
{{ if cols "new and not version" }}yes{{ end }}

-- The flow without the rows that merely repeat the event that opened a stored version, as most rows of a snapshot do.
-- step: novel create=novel if=option:effective
{{ $from := column .Options.valid_from }}
{{ if ne .Options.effective.Family "time" }}
  {{ fail (print "the effective column " .Options.effective.Name " is " .Options.effective.Type "; give it `type: timestamp`, timestamptz or date") }}
{{ else if not ($from.Holds .Options.effective) }}
  {{ fail (print $from.Name " is " $from.Type ", which cannot hold every value of the effective column") }}
{{ end }}
SELECT * FROM {{ include "novel" . }} s

-- fragment: novel
{{ if or .Target.Empty (cols "new") }}{{ .Flow }}{{ else }}
(SELECT * FROM {{ .Flow }} s WHERE NOT EXISTS (
  SELECT 1 FROM {{ include "correlated" (list (include "opening_events" .) "t" .Columns "km__at") }}
  WHERE {{ matches "s" "t" .Key }} AND t.km__at = s.{{ .Options.effective }}
    AND {{ include "delete_marker" . }} = 0 AND NOT {{ differs "s" "t" (cols "not (key or ignore)") }}))
{{ end }}

-- fragment: opening_events
(SELECT {{ range .Columns }}{{ if eq .OnChange "version" }}t{{ else }}e{{ end }}.{{ . }}, {{ end }}e.km__at
  FROM {{ .Target }} t JOIN {{ .State.events }} e ON {{ matches "e" "t" .Key }} AND e.km__at = t.{{ column .Options.valid_from }}
  WHERE e.km__deleted = 0 AND {{ include "is_member" . }})

-- All events of the keys that get a new one, with the columns that scd2/timeline lists. Read it from the inside: the
-- stored events and the novel ones; one for each time; and the keys in which a novel one is left.
-- step: timeline create=timeline if=option:effective
{{ $key := comparable "s" .Key }}
SELECT {{ names .Columns }}, km__at, km__deleted, km__version, km__remembered, km__copies, km__last_stored,
  CASE WHEN km__from_flow = 1 THEN 1 ELSE 0 END AS km__fresh,
  row_number() OVER (PARTITION BY {{ $key }} ORDER BY km__at) AS km__n
FROM (
  SELECT s.*, max(km__from_flow) OVER (PARTITION BY {{ $key }}) AS km__touched, max(km__stored_at) OVER (PARTITION BY {{ $key }}) AS km__last_stored
  FROM (
    SELECT {{ names .Columns }}, km__at, km__deleted, km__from_flow,
      -- A stored event stands, unless the flow brings new columns for it.
      row_number() OVER (PARTITION BY {{ $key }}, km__at ORDER BY km__from_flow{{ if cols "new" }} DESC{{ end }}) AS km__rank,
      max(km__version) OVER (PARTITION BY {{ $key }}, km__at) AS km__version,
      max(km__remembered) OVER (PARTITION BY {{ $key }}, km__at) AS km__remembered,
      max(CASE WHEN km__from_flow = 0 THEN km__at END) OVER (PARTITION BY {{ $key }}, km__at) AS km__stored_at,
      sum(km__from_flow) OVER (PARTITION BY {{ $key }}, km__at) AS km__copies
    FROM (
      SELECT {{ names .Columns }}, km__at, km__deleted, km__version, km__remembered, 0 AS km__from_flow
      FROM (WITH km__novel AS {{ include "not_materialized" . }} (SELECT * FROM {{ work "novel" }}), {{ include "stored_events" . }}) s
      UNION ALL
      SELECT {{ names .Columns }}, CAST(s.{{ .Options.effective }} AS {{ (column .Options.valid_from).Type }}), {{ include "delete_marker" . }}, NULL, 0, 1
      FROM {{ work "novel" }} s
    ) s
  ) s
  WHERE km__rank = 1
) s
WHERE km__touched = 1

-- step: count_copies counts=query if=option:effective
SELECT coalesce(sum(km__copies - 1), 0) AS superseded FROM {{ work "timeline" }} WHERE km__fresh = 1

-- A remembered event that has come again brings its values of the new columns.
-- step: refill_events modifies=state:events if=option:effective,events_lack_columns
{{ $added := cols "new and not version" }}
{{ include "update_from" (dict
  "Table" .State.events
  "Set" (include "assign" $added)
  "From" (work "timeline")
  "Where" (list "s.km__fresh = 1 AND s.km__at = t.km__at" (matches "s" "t" .Key))) }}

-- step: remember modifies=state:events if=option:effective
INSERT INTO {{ .State.events }} ({{ names (cols "not version") }}, km__at, km__deleted)
SELECT {{ names (cols "not version") }}, km__at, km__deleted FROM {{ work "timeline" }} WHERE km__remembered = 0


-- The stored events of the keys in km__novel, as the rest of a WITH that begins with that. There are three origins: 0 is
-- a remembered event, 1 a version's start and 2 its end. So a version that another tool wrote counts as an event and,
-- if no version follows, a delete.
-- fragment: stored_events
{{ $key := comparable "s" .Key }}
{{ $own := names (cols "not version") }}
km__versions AS {{ include "stored_versions" . }}
  SELECT {{ range .Columns }}{{ if eq .OnChange "version" }}v{{ else }}s{{ end }}.{{ . }}, {{ end }}
    s.km__at, s.km__deleted, CASE WHEN v.km__at = s.km__at THEN v.km__version END AS km__version,
    CASE WHEN s.km__origin = 0 THEN 1 ELSE 0 END AS km__remembered
  FROM (
    SELECT s.*, row_number() OVER (PARTITION BY {{ $key }}, km__at ORDER BY km__origin) AS km__rank,
      max(CASE WHEN km__origin = 1 THEN km__at END) OVER (PARTITION BY {{ $key }} ORDER BY km__at) AS km__opened
    FROM (
      SELECT {{ $own }}, km__at, km__deleted, 0 AS km__origin FROM {{ .State.events }} t
      WHERE EXISTS (SELECT 1 FROM {{ include "correlated" (list "km__novel" "s" .Key) }} WHERE {{ matches "s" "t" .Key }})
      UNION ALL SELECT {{ $own }}, km__at, 0, 1 FROM km__versions
      UNION ALL SELECT {{ $own }}, km__to, 1, 2 FROM km__versions WHERE km__to IS NOT NULL
    ) s
  ) s
  LEFT JOIN km__versions v ON {{ matches "s" "v" .Key }} AND v.km__at = s.km__opened
  WHERE s.km__rank = 1 AND (s.km__deleted = 1 OR v.km__at IS NOT NULL)

-- The stored versions of those keys. The checks read them too, before the target has been given its new columns.
-- fragment: stored_versions
{{ $from := column .Options.valid_from }}
(SELECT
    {{ range .Columns }}
    {{ $stored := ternary (print "t." .) (cast "NULL" .) ($.Target.Has .) }}
    -- A new column takes its first value in place, in the open version.
    {{ if and .New (eq .OnChange "version") }}coalesce({{ $stored }}, n.{{ . }}) AS {{ . }},
    {{ else if $.Target.Has . }}{{ $stored }},
    {{ else }}{{ $stored }} AS {{ . }},
    {{ end }}
    {{ end }}
    t.{{ $from }} AS km__version,
    -- km__at is the time of the event that opened the version, which backdating hides.
    {{ if and .Options.initial_from (.Target.Has .Options.effective) }}
    CASE WHEN t.{{ $from }} = {{ typed $from .Options.initial_from }} AND t.{{ .Options.effective }} > t.{{ $from }}
      THEN CAST(t.{{ .Options.effective }} AS {{ $from.Type }}) ELSE t.{{ $from }} END AS km__at,
    {{ else }}
    t.{{ $from }} AS km__at,
    {{ end }}
    CASE WHEN {{ include "is_open" . }} THEN NULL ELSE t.{{ column .Options.valid_to }} END AS km__to
  FROM {{ .Target }} t
  {{ if cols "new and version" }}LEFT JOIN {{ include "first_values" . }} n ON n.km__rank = 1 AND {{ matches "n" "t" .Key }} AND {{ include "is_open" . }}{{ end }}
  WHERE {{ include "is_member" . }} AND ({{ include "is_open" . }} OR t.{{ $from }} < t.{{ column .Options.valid_to }})
    AND EXISTS (SELECT 1 FROM {{ include "correlated" (list "km__novel" "s" .Key) }} WHERE {{ matches "s" "t" .Key }}))

-- The flow's rows that could give an open version its first value of a new column, ranked by their times.
-- fragment: first_values
(SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.{{ .Options.effective }}) AS km__rank
  FROM {{ .Flow }} s JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "is_open" . }}
  WHERE {{ include "delete_marker" . }} = 0 AND s.{{ .Options.effective }} >= t.{{ column .Options.valid_from }}
    AND NOT {{ differs "s" "t" (cols "version and not new") }})

-- The header's rule effective_stored. It holds for a flow row f that differs from the stored event of its key and time.
-- fragment: contradicts
{{ $events := print "(WITH km__novel AS " (include "novel" .) ", " (include "stored_events" .) ")" -}}
EXISTS (SELECT 1 FROM {{ include "correlated" (list $events "s" .Columns "km__at" "km__deleted") }}
  WHERE {{ matches "s" "f" .Key }} AND s.km__at = f.{{ .Options.effective }} AND (
  s.km__deleted <> {{ with .Options.deleted_when }}f.{{ . }}{{ else }}0{{ end }}
  OR s.km__deleted = 0 AND {{ differs "s" "f" (cols "not (key or ignore or new)") }}))
