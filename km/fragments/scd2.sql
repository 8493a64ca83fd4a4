-- Pieces of IKM scd2. In them t is a row of the target, and s or f a row of the flow.

-- Not blank if rows carry their own times.
-- fragment: scd2_by_events
{{ if or .Options.effective .Journal }}yes{{ end }}

-- Not blank if a flow has to be compared with stored versions, and dated by the run's clock.
-- fragment: scd2_by_clock
{{ if not (or .Target.Empty (include "scd2_by_events" .)) }}yes{{ end }}

-- Not blank if either kind of history is written step by step.
-- fragment: scd2_clock_steps
{{ if include "in_steps" . }}{{ include "scd2_by_clock" . }}{{ end }}

-- fragment: scd2_event_steps
{{ if include "in_steps" . }}{{ include "scd2_by_events" . }}{{ end }}

-- Holds for any version but the unknown member.
-- fragment: scd2_member
{{ if .Options.unknown_member }}t.{{ column .Options.surrogate_key }} <> -1{{ else }}1 = 1{{ end }}

-- Holds for an open version.
-- fragment: scd2_open
{{ $to := column .Options.valid_to -}}
{{ with .Options.open_end }}(t.{{ $to }} IS NULL OR t.{{ $to }} = {{ typed $to . }}){{ else }}t.{{ $to }} IS NULL{{ end -}}
{{ if .Options.unknown_member }} AND {{ include "scd2_member" . }}{{ end }}

-- fragment: scd2_open_end
{{ $to := column .Options.valid_to }}{{ with .Options.open_end }}{{ typed $to . }}{{ else }}CAST(NULL AS {{ $to.Type }}){{ end }}

-- The flag's two values.
-- fragment: scd2_current
{{ with column .Options.is_current }}
  {{- if and (eq .Family "text") (not $.Options.current_value) }}{{ fail (print .Name " holds text; set current_value and closed_value, such as Y and N") }}{{ end }}
  {{- typed . (or $.Options.current_value (ternary "true" "1" (eq .Family "boolean"))) }}
{{- end }}

-- fragment: scd2_closed
{{ with column .Options.is_current }}{{ typed . (or $.Options.closed_value (ternary "false" "0" (eq .Family "boolean"))) }}{{ end }}

-- fragment: scd2_flag
CASE WHEN s.km__to IS NULL THEN {{ include "scd2_current" . }} ELSE {{ include "scd2_closed" . }} END

-- fragment: scd2_now
{{ typed (column .Options.valid_from) .Clock }}

-- fragment: scd2_first_start
{{ with .Options.initial_from }}least({{ typed (column $.Options.valid_from) . }}, {{ include "scd2_now" $ }}){{ else }}{{ include "scd2_now" . }}{{ end }}

-- 1 for a flow row that marks a delete, else 0.
-- fragment: scd2_marker
{{ with .Options.deleted_when }}s.{{ . }}{{ else }}0{{ end }}

-- Holds when s needs a version of its own. A new column's first value does not.
-- fragment: scd2_versioned
{{ differs "s" "t" (cols "version and not new") }}{{ range cols "version and new" }} OR t.{{ . }} IS NOT NULL AND {{ differs "s" "t" . }}{{ end }}

-- Not blank if the KM numbers the versions, rather than a sequence of the target's.
-- fragment: scd2_numbers
{{ with .Options.surrogate_key }}{{ if not (column .).HasDefault }}yes{{ end }}{{ end }}

-- The number before the first new one. Where the target is written last, the state has counted the new ones in by then.
-- fragment: scd2_last_number
{{ if include "in_steps" . }}{{ include "scd2_highest" . }}{{ else }}(SELECT max(highest) FROM {{ .State.numbers }}) - {{ include "scd2_added" . }}{{ end }}

-- fragment: scd2_highest
greatest((SELECT coalesce(max({{ column .Options.surrogate_key }}), 0) FROM {{ .Target }}), (SELECT coalesce(max(highest), 0) FROM {{ .State.numbers }}))

-- The columns of a new version, and the values that follow its start when it is open.
-- fragment: scd2_written
{{ names .Columns (column .Options.valid_from) (column .Options.valid_to) }}
{{- with .Options.is_current }}, {{ column . }}{{ end }}
{{- if include "scd2_numbers" . }}, {{ column .Options.surrogate_key }}{{ end }}

-- fragment: scd2_opened
{{ include "scd2_open_end" . }}
{{- if .Options.is_current }}, {{ include "scd2_current" . }}{{ end }}
{{- if include "scd2_numbers" . }}, {{ include "scd2_last_number" . }} + row_number() OVER (ORDER BY {{ comparable "s" .Key }}){{ end }}

-- The versions to add, as scd2_written lists their columns.
-- fragment: scd2_additions
{{ if include "scd2_by_events" . }}
SELECT {{ .Columns | each "s.{col}" | join ", " }}, s.km__from, coalesce(s.km__to, {{ include "scd2_open_end" . }})
  {{- if .Options.is_current }}, {{ include "scd2_flag" . }}{{ end }}
  {{- if include "scd2_numbers" . }}, {{ include "scd2_last_number" . }} + row_number() OVER (ORDER BY {{ comparable "s" .Key }}, s.km__from){{ end }}
FROM {{ work "versions" }} s
WHERE s.km__version IS NULL
{{ else if .Target.Empty }}
SELECT {{ .Columns | each "s.{col}" | join ", " }}, {{ include "scd2_first_start" . }}, {{ include "scd2_opened" . }}
FROM {{ .Flow }} s
WHERE {{ include "scd2_marker" . }} = 0
{{ else }}
SELECT
  {{ range .Columns }}
  {{ if eq .OnChange "keep" }}CASE WHEN r.km__to IS NULL{{ if .New }} OR r.{{ . }} IS NULL{{ end }} THEN s.{{ . }} ELSE r.{{ . }} END,
  {{ else }}s.{{ . }},
  {{ end }}
  {{ end }}
  {{ if .Options.initial_from }}
  CASE WHEN s.km__new = 1 AND r.km__to IS NULL
    {{ if eq .Options.backdate "first_load" }}
    AND NOT EXISTS (SELECT 1 FROM {{ .Target }} t WHERE {{ .Slice }} AND {{ include "scd2_member" . }})
    {{ end }}
    THEN {{ include "scd2_first_start" . }} ELSE {{ include "scd2_now" . }} END,
  {{ else }}
  {{ include "scd2_now" . }},
  {{ end }}
  {{ include "scd2_opened" . }}
FROM {{ work "changes" }} s
LEFT JOIN {{ work "returning" }} r ON {{ matches "s" "r" .Key }}
WHERE {{ include "scd2_opens" . }}
{{ end }}

-- Holds for a row s of work "changes" that opens a version.
-- fragment: scd2_opens
s.km__deleted = 0 AND (s.km__new = 1 OR s.km__closes = 1)

-- fragment: scd2_unknown_columns
{{ range $name, $value := .Options.unknown_member.Values }}{{ column $name }}, {{ end }}
  {{ names (column .Options.surrogate_key) (column .Options.valid_from) (column .Options.valid_to) }}{{ with .Options.is_current }}, {{ column . }}{{ end }}

-- fragment: scd2_unknown_values
{{ range $name, $value := .Options.unknown_member.Values }}{{ typed (column $name) $value }}, {{ end }}
  -1, {{ typed (column .Options.valid_from) (or .Options.initial_from "1900-01-01 00:00:00") }}, {{ include "scd2_open_end" . }}
  {{- if .Options.is_current }}, {{ include "scd2_current" . }}{{ end }}

-- Ranks each key's rows of work "versions", which all have the same overwrite_all values.
-- fragment: scd2_one_version
(SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }}{{ .Dialect.AnyOrder }}) AS km__rank FROM {{ work "versions" }} s)

-- The time km__at of a key's event km__n, or a microsecond after the one before if that is later.
-- fragment: scd2_spaced
{{ $type := (column .Options.valid_from).Type }}
{{ $latest := print "max(" (include "microseconds_later" (list "km__at" "(0 - km__n)" $type)) ") OVER (PARTITION BY " (comparable "s" .Key) " ORDER BY km__n ROWS UNBOUNDED PRECEDING)" }}
{{ include "microseconds_later" (list $latest "km__n" $type) }}

-- fragment: scd2_microsecond
{{ if eq dialect.Name "oracle" }}INTERVAL '0.000001' SECOND{{ else }}INTERVAL '1 microsecond'{{ end }}

-- Given a time, a count and the time's type, the time that is so many microseconds later. Trino's intervals count
-- milliseconds, so there it goes through a number.
-- fragment: microseconds_later
{{ $time := index . 0 }}{{ $count := index . 1 }}
{{- if eq dialect.Name "trino" -}}
CAST(from_unixtime_nanos((CAST(to_unixtime(date_trunc('second', {{ $time }})) AS decimal(20, 0)) * 1000000
  + CAST(substr(CAST({{ $time }} AS varchar), 21, 6) AS bigint) + {{ $count }}) * 1000) AS {{ index . 2 }})
{{- else }}{{ $time }} + {{ $count }} * {{ include "scd2_microsecond" . }}{{ end }}

-- The assignments that end a version now.
-- fragment: scd2_closing
{{ column .Options.valid_to }} = {{ include "scd2_now" . }}{{ with .Options.is_current }}, {{ column . }} = {{ include "scd2_closed" $ }}{{ end }}

-- The assignments that make a stored version what the row s of work "versions" says, and the condition for needing them.
-- fragment: scd2_restating
{{ with cols "not key" }}{{ include "assign" . }}, {{ end }}{{ column .Options.valid_from }} = s.km__from, {{ column .Options.valid_to }} = coalesce(s.km__to, {{ include "scd2_open_end" . }})
{{- with .Options.is_current }}, {{ column . }} = {{ include "scd2_flag" $ }}{{ end }}

-- fragment: scd2_misstated
{{ $to := column .Options.valid_to }}
(s.km__from <> s.km__version OR s.km__to <> t.{{ $to }} OR s.km__to IS NOT NULL AND t.{{ $to }} IS NULL OR s.km__to IS NULL AND NOT ({{ include "scd2_open" . }})
  OR {{ differs "s" "t" (cols "time or not (key or ignore)") }})

-- The flow's rows that could give an open version its first value of a new column, ranked by their times.
-- fragment: scd2_fillers
(SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.{{ .Options.effective }}) AS km__rank
  FROM {{ .Flow }} s JOIN {{ .Target }} t ON {{ matches "s" "t" .Key }} AND {{ include "scd2_open" . }}
  WHERE {{ include "scd2_marker" . }} = 0 AND s.{{ .Options.effective }} >= t.{{ column .Options.valid_from }}
    AND NOT {{ differs "s" "t" (cols "version and not new") }})

-- fragment: scd2_event_time
CAST(s.{{ .Options.effective }} AS {{ (column .Options.valid_from).Type }})

-- The flow without the rows that merely repeat the event that opened a stored version, as most rows of a snapshot do.
-- The next two fragments read it under the name km__novel.
-- fragment: scd2_novel
{{ if or .Target.Empty (cols "new") }}{{ .Flow }}{{ else }}
(SELECT * FROM {{ .Flow }} s WHERE NOT EXISTS (
  SELECT 1 FROM (
    SELECT {{ range .Columns }}{{ if eq .OnChange "version" }}t{{ else }}e{{ end }}.{{ . }}, {{ end }}e.km__at
    FROM {{ .Target }} t JOIN {{ .State.events }} e ON {{ matches "e" "t" .Key }} AND e.km__at = t.{{ column .Options.valid_from }}
    WHERE e.km__deleted = 0 AND {{ include "scd2_member" . }}
  ) t
  WHERE {{ matches "s" "t" .Key }} AND t.km__at = s.{{ .Options.effective }}
    AND {{ include "scd2_marker" . }} = 0 AND NOT {{ differs "s" "t" (cols "not (key or ignore)") }}))
{{ end }}

-- The stored versions of those rows' keys. km__at is the time of the event that opened one, which backdating hides.
-- A new column takes its first value in place, in the open version.
-- fragment: scd2_versions
{{ $from := column .Options.valid_from }}
(SELECT {{ range .Columns }}{{ $stored := ternary (print "t." .) (cast "NULL" .) ($.Target.Has .) }}
      {{- if and .New (eq .OnChange "version") }}coalesce({{ $stored }}, n.{{ . }}) AS {{ . }}{{ else }}{{ $stored }}{{ if not ($.Target.Has .) }} AS {{ . }}{{ end }}{{ end }}, {{ end }}
    t.{{ $from }} AS km__version,
    {{ if and .Options.initial_from (.Target.Has .Options.effective) }}
    CASE WHEN t.{{ $from }} = {{ typed $from .Options.initial_from }} AND t.{{ .Options.effective }} > t.{{ $from }}
      THEN CAST(t.{{ .Options.effective }} AS {{ $from.Type }}) ELSE t.{{ $from }} END
    {{ else }}t.{{ $from }}{{ end }} AS km__at,
    CASE WHEN {{ include "scd2_open" . }} THEN NULL ELSE t.{{ column .Options.valid_to }} END AS km__to
  FROM {{ .Target }} t
  {{ if cols "new and version" }}LEFT JOIN {{ include "scd2_fillers" . }} n ON n.km__rank = 1 AND {{ matches "n" "t" .Key }} AND {{ include "scd2_open" . }}{{ end }}
  WHERE {{ include "scd2_member" . }} AND ({{ include "scd2_open" . }} OR t.{{ $from }} < t.{{ column .Options.valid_to }})
    AND EXISTS (SELECT 1 FROM km__novel s WHERE {{ matches "s" "t" .Key }}))

-- The stored events of those keys, as the rest of a WITH that begins with km__novel. A version that other tools wrote
-- counts as an event at its start and, if no version follows, a delete at its end. km__version is set on the event that
-- opened a stored version.
-- fragment: scd2_stored
{{ $own := names (cols "not version") }}
km__versions AS {{ include "scd2_versions" . }}
  SELECT {{ range .Columns }}{{ if eq .OnChange "version" }}v{{ else }}s{{ end }}.{{ . }}, {{ end }}
    s.km__at, s.km__deleted, CASE WHEN v.km__at = s.km__at THEN v.km__version END AS km__version,
    CASE WHEN s.km__origin = 0 THEN 1 ELSE 0 END AS km__remembered
  FROM (
    SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }}, km__at ORDER BY km__origin) AS km__rank,
      max(CASE WHEN km__origin = 1 THEN km__at END) OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY km__at) AS km__opened
    FROM (
      SELECT {{ $own }}, km__at, km__deleted, 0 AS km__origin FROM {{ .State.events }} t
      WHERE EXISTS (SELECT 1 FROM km__novel s WHERE {{ matches "s" "t" .Key }})
      UNION ALL SELECT {{ $own }}, km__at, 0, 1 FROM km__versions
      UNION ALL SELECT {{ $own }}, km__to, 1, 2 FROM km__versions WHERE km__to IS NOT NULL
    ) s
  ) s
  LEFT JOIN km__versions v ON {{ matches "s" "v" .Key }} AND v.km__at = s.km__opened
  WHERE s.km__rank = 1 AND (s.km__deleted = 1 OR v.km__at IS NOT NULL)

-- Holds for f if the rows of its key and time do not all say the same. All deletes say the same.
-- fragment: scd2_tied
EXISTS (SELECT 1 FROM (
  SELECT {{ .Key | each "a.{col}" | join ", " }}, a.{{ .Options.effective }}
  FROM (
    {{ $same := comparable "s" .Key .Options.effective }}
    SELECT s.*, row_number() OVER (PARTITION BY {{ $same }}{{ .Dialect.AnyOrder }}) AS km__rank, count(*) OVER (PARTITION BY {{ $same }}) AS km__copies
    FROM {{ .Flow }} s
  ) a
  JOIN {{ .Flow }} b ON {{ matches "a" "b" .Key .Options.effective }}
  WHERE a.km__rank = 1 AND a.km__copies > 1
    AND ({{ with .Options.deleted_when }}a.{{ . }} <> b.{{ . }} OR a.{{ . }} = 0 AND {{ end }}{{ differs "a" "b" (cols "not (key or ignore)") }})
) tie WHERE {{ matches "tie" "f" .Key .Options.effective }})

-- fragment: scd2_contradicts
EXISTS (SELECT 1 FROM (WITH km__novel AS {{ include "scd2_novel" . }}, {{ include "scd2_stored" . }}) s
  WHERE {{ matches "s" "f" .Key }} AND s.km__at = f.{{ .Options.effective }} AND (
  s.km__deleted <> {{ with .Options.deleted_when }}f.{{ . }}{{ else }}0{{ end }}
  OR s.km__deleted = 0 AND {{ differs "s" "f" (cols "not (key or ignore or new)") }}))
