-- Pieces that the IKMs scd2 and satellite share. Both have the options `effective` and `deleted_when`.

-- Conditions for `if=`. A key's rows are put in order by the run's clock, by a journal, or by `effective`.
-- fragment: by_clock
{{ if not (or .Options.effective .Journal) }}yes{{ end }}

-- fragment: by_journal
{{ if and .Journal (not .Options.effective) }}yes{{ end }}

-- fragment: by_events
{{ if or .Options.effective .Journal }}yes{{ end }}

-- One FULL JOIN is quicker than a join for the changes and another for the missing keys. It always is on a lake.
-- fragment: joins_once
{{ include "at_once" . }}

-- Some column has `on_change: overwrite_all`.
-- fragment: overwrites_all
{{ if cols "overwrite_all" }}yes{{ end }}

-- 1 for a flow row s that marks a delete, else 0.
-- fragment: delete_marker
{{ with .Options.deleted_when }}s.{{ . }}{{ else }}0{{ end }}

-- Holds for a flow row f if the rows of its key and time do not all say the same. All deletes say the same.
-- fragment: effective_tie
EXISTS (SELECT 1 FROM {{ include "correlated" (list (include "tied_events" .) "tie" .Key .Options.effective) }}
  WHERE {{ matches "tie" "f" .Key .Options.effective }})

-- fragment: tied_events
{{ $same := comparable "s" .Key .Options.effective -}}
(
  SELECT {{ .Key | each "a.{col}" | join ", " }}, a.{{ .Options.effective }}
  FROM (
    SELECT s.*, row_number() OVER (PARTITION BY {{ $same }}{{ .Dialect.AnyOrder }}) AS km__rank, count(*) OVER (PARTITION BY {{ $same }}) AS km__copies
    FROM {{ .Flow }} s
  ) a
  JOIN {{ .Flow }} b ON {{ matches "a" "b" .Key .Options.effective }}
  WHERE a.km__rank = 1 AND a.km__copies > 1
    AND ({{ with .Options.deleted_when }}a.{{ . }} <> b.{{ . }} OR a.{{ . }} = 0 AND {{ end }}{{ differs "a" "b" (cols "not (key or ignore)") }})
)

-- Given a list of a time, a count and the time's type: the time that is so many microseconds later.
-- fragment: microseconds_later
{{ index . 0 }} + {{ index . 1 }} * INTERVAL '1 microsecond'

-- fragment: microseconds_later dialect=oracle
{{ index . 0 }} + {{ index . 1 }} * INTERVAL '0.000001' SECOND

-- Trino's intervals count milliseconds, so the time goes through a number.
-- fragment: microseconds_later dialect=trino
{{ $time := index . 0 }}{{ $count := index . 1 -}}
CAST(from_unixtime_nanos((CAST(to_unixtime(date_trunc('second', {{ $time }})) AS decimal(20, 0)) * 1000000
  + CAST(substr(CAST({{ $time }} AS varchar), 21, 6) AS bigint) + {{ $count }}) * 1000) AS {{ index . 2 }})
