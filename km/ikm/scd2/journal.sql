-- Part of IKM scd2: the timeline of a mapping that reads a journal, with the columns that scd2/timeline lists.

-- A key's events are the start of its last stored version, its end if it has one, and then the changes in log order.
-- step: log_timeline create=timeline if=by_journal
{{ $key := comparable "s" .Key }}
{{ $from := column .Options.valid_from }}
{{ if not ($from.Holds .Journal.CommittedAt) }}{{ fail (print $from.Name " is " $from.Type ", which cannot hold a commit's time") }}{{ end }}
-- Commit times can tie, so a change is dated at least a microsecond after the event before it. Taking km__n
-- microseconds off each time, and adding them to the highest so far, does that for a whole chain of ties.
{{ $earlier := include "microseconds_later" (list "km__at" "(0 - km__n)" $from.Type) }}
{{ $highest := print "max(" $earlier ") OVER (PARTITION BY " $key " ORDER BY km__n ROWS UNBOUNDED PRECEDING)" }}
WITH km__last AS (
  SELECT * FROM (
    SELECT {{ .Columns | each "t.{col}" | join ", " }}, t.{{ $from }} AS km__from,
      CASE WHEN {{ include "is_open" . }} THEN NULL ELSE t.{{ column .Options.valid_to }} END AS km__to,
      row_number() OVER (PARTITION BY {{ comparable "t" .Key }} ORDER BY t.{{ $from }} DESC) AS km__rank
    FROM {{ .Target }} t
    WHERE {{ include "is_member" . }} AND EXISTS (SELECT 1 FROM {{ include "correlated" (list .Flow "s" .Key) }} WHERE {{ matches "s" "t" .Key }})
  ) t WHERE km__rank = 1
)
SELECT {{ names .Columns }}, km__deleted, km__version, km__fresh, km__n, 1 AS km__copies, CAST(NULL AS {{ $from.Type }}) AS km__last_stored,
  CASE WHEN km__fresh = 0 THEN km__at ELSE {{ include "microseconds_later" (list $highest "km__n" $from.Type) }} END AS km__at
FROM (
  SELECT s.*, row_number() OVER (PARTITION BY {{ $key }} ORDER BY km__order) AS km__n
  FROM (
    SELECT {{ names .Columns }}, km__from AS km__at, 0 AS km__deleted, km__from AS km__version, 0 AS km__fresh, -2 AS km__order FROM km__last
    UNION ALL
    SELECT {{ names .Columns }}, km__to, 1, NULL, 0, -1 FROM km__last WHERE km__to IS NOT NULL
    UNION ALL
    SELECT {{ names .Columns }}, CAST({{ .Journal.CommittedAt }} AS {{ $from.Type }}), greatest({{ .Journal.Gone }}, {{ include "delete_marker" . }}), NULL, 1, {{ .Journal.Position }}
    FROM {{ .Flow }} s
  ) s
) s
