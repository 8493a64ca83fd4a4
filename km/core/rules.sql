-- Queries that the engine's rules are made of. .Table is the flow before the checks.

-- The target's rows that the run will leave with the values that they have. A row is overwritten if the flow has a row
-- for its key that is not older. Of its own slice, a snapshot that removes rows leaves only the keys that it has.
-- step: staying
{{ if .Snapshot }}
{{ include "stays" . }} AND {{ fails .Slice }}
{{ if .Keyed }}UNION ALL {{ include "stays" . }} AND EXISTS (SELECT 1 FROM {{ include "correlated" (list .Table "s" .Key) }} WHERE {{ matches "s" "t" .Key }}){{ end }}
{{ with .Rejected }}UNION ALL {{ include "stays" $ }} AND EXISTS (SELECT 1 FROM {{ include "correlated" (list . "s" $.Key) }} WHERE {{ matches "s" "t" $.Key }}){{ end }}
{{ else }}
{{ include "stays" . }}
{{ end }}

-- The rows of a journal's flow that share their key and their transaction with another.
-- step: twins
SELECT km__row FROM (
  SELECT km__row, count(*) OVER (PARTITION BY {{ comparable "s" .Key }}, km__position) AS km__copies FROM {{ .Table }} s WHERE km__gone = 0
) s WHERE km__copies > 1

-- The rows of a journal's flow that no later change of their key follows.
-- step: last_changes
SELECT km__row FROM (
  SELECT km__row, km__position, max(km__position) OVER (PARTITION BY {{ comparable "s" .Key }}) AS km__last FROM {{ .Table }} s
) s WHERE km__position = km__last

-- Gives a row if two of a lookup's share the columns .These, and overlap in the period that .Passed bound, if any.
-- step: double_match
{{ if .Passed }}
{{ $from := first .Passed }}{{ $order := print "(PARTITION BY " (names .These) " ORDER BY " $from ")" }}
SELECT 1 AS one FROM (
  SELECT {{ last .Passed }} AS km__to, lead({{ $from }}) OVER {{ $order }} AS km__next FROM {{ .Table }} s WHERE {{ include "complete" .These }} AND {{ $from }} IS NOT NULL
) s WHERE km__next IS NOT NULL AND (km__to IS NULL OR km__to > km__next)
{{ else }}
SELECT 1 AS one FROM {{ .Table }} s WHERE {{ include "complete" .These }} GROUP BY {{ names .These }} HAVING count(*) > 1
{{ end }}
FETCH FIRST 1 ROWS ONLY

-- fragment: stays
SELECT t.* FROM {{ .Stored }} t WHERE {{ or .Condition "1 = 1" }}
{{ if .Overwrites }}
  AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Table "s" .Key (cols "time")) }} WHERE {{ matches "s" "t" .Key }}
    {{ range cols "time" }}{{ if $.Target.Has . }}AND (s.{{ . }} >= t.{{ . }} OR t.{{ . }} IS NULL){{ end }}{{ end }})
{{ end }}
