-- Part of IKM scd2: turns work "timeline" into versions. That table has a row for each event of the keys that change:
--   km__n            the event's place among those of its key
--   km__at           its time
--   km__deleted      1 if it deletes the key
--   km__fresh        1 if it comes from this run's flow
--   km__version      the start of the stored version that it opened, if any
--   km__last_stored  the time of the key's last stored event, by which a late one is known

-- Cuts each timeline into runs of like events; km__first is the event that starts a run. No run holds the starts of
-- two stored versions, so a version and its surrogate key never disappear.
-- step: runs if=by_events create=runs
{{ $key := comparable "s" .Key }}
{{ $so_far := print "(PARTITION BY " $key " ORDER BY km__n ROWS UNBOUNDED PRECEDING)" }}
SELECT {{ names .Key }}, km__n, km__at, km__deleted, km__version, km__fresh, km__alters, km__returns, km__last_stored,
  {{ if include "needs_ends" . }}
  min(CASE WHEN km__deleted = 0 THEN km__n END) OVER (PARTITION BY {{ $key }}) AS km__oldest,
  max(CASE WHEN km__deleted = 0 THEN km__n END) OVER (PARTITION BY {{ $key }}) AS km__newest,
  count(km__version) OVER (PARTITION BY {{ $key }}) AS km__versions,
  {{ end }}
  max(CASE WHEN km__breaks = 1{{ if .Options.effective }} OR km__version IS NOT NULL AND km__earlier_version >= km__last_break{{ end }} THEN km__n END) OVER {{ $so_far }} AS km__first
FROM (
  SELECT
    -- A journal's timeline has at most one stored version, which its first event starts.
    {{ if .Options.effective }}
    max(CASE WHEN km__breaks = 1 THEN km__n END) OVER {{ $so_far }} AS km__last_break,
    max(CASE WHEN km__version IS NOT NULL THEN km__n END) OVER (PARTITION BY {{ $key }} ORDER BY km__n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS km__earlier_version,
    {{ end }}
    s.*
  FROM (
    -- Compared with the event t before it, s breaks the run, or only alters columns in place, or returns from a delete.
    SELECT {{ .Key | each "s.{col}" | join ", " }}, s.km__n, s.km__at, s.km__deleted, s.km__version, s.km__fresh, s.km__last_stored,
      CASE WHEN s.km__deleted <> coalesce(t.km__deleted, 1) OR s.km__deleted = 0
        AND ({{ if .Options.effective }}{{ differs "s" "t" (cols "version") }}{{ else }}{{ include "needs_version" . }}{{ end }}) THEN 1 ELSE 0 END AS km__breaks,
      CASE WHEN s.km__deleted = 0 AND {{ differs "s" "t" (cols "overwrite or overwrite_all or new and version") }} THEN 1 ELSE 0 END AS km__alters,
      coalesce(t.km__deleted, 1) - s.km__deleted AS km__returns
    FROM {{ work "timeline" }} s
    LEFT JOIN {{ work "timeline" }} t ON {{ matches "s" "t" .Key }} AND t.km__n = s.km__n - 1
    -- Without this, PostgreSQL would compare only after the windows, and sort all the columns of both rows for them.
    {{ include "compute_here" . }}
  ) s
) s

-- Holds if anything reads a key's oldest or newest event. Each window costs a pass.
-- fragment: needs_ends
{{ if or .Options.effective .Options.initial_from (cols "keep or overwrite_all") }}yes{{ end }}

-- The history as it should be: a version for each run r but those of deletes, from km__from to km__to. It stands for
-- the stored version that starts at km__version, or is new.
-- step: versions if=by_events create=versions
{{ $key := comparable "s" .Key }}
-- A column's on_change says whose value it takes: the event that begins (b) or ends (e) the run, or the key's oldest (o)
-- or newest (n).
{{ $event := dict "" "b" "version" "b" "ignore" "b" "overwrite" "e" "keep" "o" "overwrite_all" "n" }}
{{ $fills := and (not .Options.effective) (cols "new") }}
SELECT
  {{ range .Columns }}
  {{ if and $fills .New }}coalesce({{ index $event .OnChange }}.{{ . }}, e.{{ . }}) AS {{ . }},
  {{ else }}{{ index $event .OnChange }}.{{ . }},
  {{ end }}
  {{ end }}
  {{ if and .Options.initial_from (or .Options.effective .Target.Empty (eq .Options.backdate "every_key")) }}
  CASE WHEN r.km__first = r.km__oldest{{ if not .Options.effective }} AND r.km__versions = 0{{ end }}
    THEN least(b.km__at, {{ typed (column .Options.valid_from) .Options.initial_from }}) ELSE b.km__at END AS km__from,
  {{ else }}
  b.km__at AS km__from,
  {{ end }}
  r.km__to, r.km__version
FROM (
  SELECT s.*, lead(km__start) OVER (PARTITION BY {{ $key }} ORDER BY km__first) AS km__to
  FROM (
    SELECT {{ names .Key }}, km__n, km__first, {{ if include "needs_ends" . }}km__oldest, km__newest, km__versions, {{ end }}km__deleted, km__at AS km__start,
      {{ if or $fills (cols "overwrite") }}max(km__n) OVER (PARTITION BY {{ $key }}, km__first) AS km__last,{{ end }}
      {{ if .Options.effective }}max(km__version) OVER (PARTITION BY {{ $key }}, km__first) AS {{ end }}km__version
    FROM {{ work "runs" }} s
  ) s
  WHERE km__n = km__first
) r
JOIN {{ work "timeline" }} b ON {{ matches "b" "r" .Key }} AND b.km__n = r.km__first
{{ if or $fills (cols "overwrite") }}JOIN {{ work "timeline" }} e ON {{ matches "e" "r" .Key }} AND e.km__n = r.km__last{{ end }}
{{ if cols "keep" }}JOIN {{ work "timeline" }} o ON {{ matches "o" "r" .Key }} AND o.km__n = r.km__oldest{{ end }}
{{ if cols "overwrite_all" }}JOIN {{ work "timeline" }} n ON {{ matches "n" "r" .Key }} AND n.km__n = r.km__newest{{ end }}
WHERE r.km__deleted = 0

-- step: count_events if=by_events counts=query
SELECT count(CASE WHEN km__opens_key = 1 THEN 1 END) AS inserted,
  count(CASE WHEN km__opens_key = 0{{ if not .Options.effective }} AND km__deleted = 0{{ end }} THEN 1 END) AS updated,
  count(DISTINCT CASE WHEN km__deleted = 1 THEN {{ fingerprint "s" .Key }} END) AS deleted,
  min(CASE WHEN km__at < km__last_stored THEN km__at END) AS restated_from
FROM (
  SELECT s.*, CASE WHEN {{ if .Options.effective }}km__versions = 0 AND km__n = km__oldest{{ else }}km__returns = 1{{ end }} THEN 1 ELSE 0 END AS km__opens_key
  FROM {{ work "runs" }} s
  WHERE km__fresh = 1 AND (km__n = km__first OR km__alters = 1)
) s

-- Makes each stored version t what its row s of work "versions" says. That is also how one is closed.
-- step: restate modifies=target if=filled,by_events
{{ include "update_from" (dict
  "Table" .Target
  "Set" (include "restating" .)
  "From" (work "versions")
  "Where" (list (matches "s" "t" .Key) (print "t." (column .Options.valid_from) " = s.km__version") (include "is_member" .) (include "is_misstated" .))) }}

-- fragment: restating
{{ with cols "not key" }}{{ include "assign" . }}, {{ end -}}
{{ column .Options.valid_from }} = s.km__from, {{ column .Options.valid_to }} = coalesce(s.km__to, {{ include "open_end" . }})
{{- with .Options.is_current }}, {{ column . }} = {{ include "flag" $ }}{{ end }}

-- fragment: is_misstated
{{ $to := column .Options.valid_to }}
(s.km__from <> s.km__version OR s.km__to <> t.{{ $to }} OR s.km__to IS NOT NULL AND t.{{ $to }} IS NULL OR s.km__to IS NULL AND NOT ({{ include "is_open" . }})
  OR {{ differs "s" "t" (cols "time or not (key or ignore)") }})

-- fragment: flag
CASE WHEN s.km__to IS NULL THEN {{ include "current_flag" . }} ELSE {{ include "closed_flag" . }} END

-- A journal's timeline lacks the older versions, which `on_change: overwrite_all` has to reach.
-- step: restate_older modifies=target if=by_journal,overwrites_all
{{ $everywhere := cols "overwrite_all" }}
{{ include "update_from" (dict
  "Table" .Target
  "Set" (include "assign" $everywhere)
  "From" (include "ranked_versions" .)
  "Where" (list "s.km__rank = 1" (matches "s" "t" .Key) (include "is_member" .) (differs "s" "t" $everywhere))) }}

-- A key's rows all have the same values in those columns, so any one will do.
-- fragment: ranked_versions
(SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }}{{ .Dialect.AnyOrder }}) AS km__rank FROM {{ work "versions" }} s)

-- step: add_versions modifies=target if=by_events
INSERT INTO {{ .Target }} ({{ include "written" . }}){{ .Target.Overriding }}
{{ include "event_versions" . }}

-- fragment: event_versions
SELECT {{ .Columns | each "s.{col}" | join ", " }}, s.km__from, coalesce(s.km__to, {{ include "open_end" . }})
  {{- if .Options.is_current }}, {{ include "flag" . }}{{ end }}{{ include "not_inferred" . }}
  {{- if include "numbered" . }}, {{ include "last_number" . }} + row_number() OVER (ORDER BY {{ comparable "s" .Key }}, s.km__from){{ end }}
FROM {{ work "versions" }} s
WHERE s.km__version IS NULL
