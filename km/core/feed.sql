-- Statements that turn a window of a journal into a flow.

-- The changes, with a copy of the table among them if the mapping needs one.
-- step: window
{{ with .Feed }}
{{ $same := list (comparable "c" .Key) }}
{{ if .Spelled }}{{ $same = list }}{{ range .Key }}{{ $same = append $same (text "c" .) }}{{ end }}{{ end }}
{{ if eq .Distinct "transaction" }}{{ $same = append $same "km_position" }}{{ end }}
{{ $same = join ", " $same }}{{ $columns := print (names $.These) ", km_operation, km_position, km_sequence, km_committed_at" }}
{{ if not .Distinct }}
SELECT {{ $columns }}, CAST(1 AS {{ type "bigint" }}) AS km__changes FROM {{ include "changes" $ }} c
{{- if .Skips }} WHERE {{ include "not_skipped" . }}{{ end }}
{{ else if and .Totalled (eq dialect.Name "postgres") }}
SELECT {{ $columns }}, {{ include "total" $ }} AS km__changes
FROM (
  -- A sort reads a row's first columns soonest.
  SELECT DISTINCT ON ({{ $same }}) km_position, km_sequence, km_committed_at, km_operation, {{ names $.These }}
  FROM {{ include "changes" $ }} c
  {{ if .Hot }}WHERE ({{ $same }}, km_position) IN (SELECT {{ $same }}, max(km_position) FROM {{ include "changes" $ }} c GROUP BY {{ $same }}){{ end }}
  ORDER BY {{ $same }}{{ if eq .Distinct "key" }}, km_position DESC{{ end }}, km_sequence DESC
) c
{{ else }}
{{ $of_key := print "(PARTITION BY " $same " ORDER BY km_position DESC, km_sequence DESC" }}
SELECT {{ $columns }}, {{ if .Totalled }}{{ include "total" $ }} AS {{ end }}km__changes
FROM (
  SELECT c.*, row_number() OVER {{ $of_key }}) AS km__rank
    {{- if not .Totalled }}, count(*) OVER {{ $of_key }} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS km__changes{{ end }}
  FROM {{ include "changes" $ }} c
) c
WHERE km__rank = 1{{ if .Skips }} AND {{ include "not_skipped" . }}{{ end }}
{{ end }}
{{ end }}

-- This is asked only of a key's last change in a transaction, so that an earlier one cannot take its place.
-- fragment: not_skipped
{{ range $i, $skip := .Skips }}{{ if $i }} AND {{ end }}NOT EXISTS (
  SELECT 1 FROM {{ include "journal_transaction" (dict "Changes" $.Changes "Key" $.Key "Position" $skip.Position) }} n
  WHERE n.km__number BETWEEN {{ $skip.First }} AND {{ $skip.Last }}
    AND c.km_position = {{ $skip.Position }} AND c.km_sequence = n.km_sequence AND {{ matches "c" "n" $.Key }})
{{ end }}

-- fragment: total
(SELECT count(*) FROM {{ include "changes" . }} c)

-- fragment: changes
{{ with .Feed }}
  (
    SELECT {{ names $.These }}, km_operation, km_position, km_sequence, km_committed_at
    FROM {{ .Changes }} c
    WHERE km_position > {{ .After }} AND km_position <= {{ .Head }}{{ if .Distinct }} AND km_operation <> 'truncate'{{ end }}
    {{ if and .Distinct (not .Removes) }}
    -- Even where truncates are ignored, a row that its own transaction has truncated was never there.
      AND NOT EXISTS (SELECT 1 FROM {{ .Changes }} t WHERE t.km_operation = 'truncate' AND t.km_position > {{ .After }}
        AND t.km_position = c.km_position AND t.km_sequence > c.km_sequence)
    {{ end }}
    {{ if .Copy }}
    UNION ALL
    SELECT {{ names $.These }}, 'copy', CAST({{ .CopyAt }} AS {{ type "bigint" }}), CAST(1 AS {{ type "bigint" }}), {{ .CopiedAt }} FROM {{ .Copy }}
    {{ end }}
  )
{{ end }}

-- step: truncates
{{ with .Feed }}
SELECT km_position, km_sequence, km_committed_at FROM {{ .Changes }}
WHERE km_operation = 'truncate' AND km_position > {{ .After }} AND km_position <= {{ .Head }}
{{ if .Copy }}UNION ALL SELECT {{ .CopyAt }}, 0, {{ .CopiedAt }}{{ dialect.NoTable }}{{ end }}
ORDER BY 1, 2
{{ end }}

-- A delete is no row of the flow, so it is not counted as read.
-- step: count
{{ $gone := ternary "coalesce(sum(km__gone), 0)" "0" .Feed.Removes }}
SELECT coalesce({{ ternary "max" "sum" .Feed.Totalled }}(km__changes), 0) - {{ $gone }} AS changes, count(*) - {{ $gone }} AS remaining, {{ $gone }} AS gone
FROM {{ work "flow" }}

-- A key that comes back in the same transaction, or at all if only its last change counts, needs no delete.
-- step: truncate
{{ with .Feed }}
INSERT INTO {{ work "flow" }} ({{ names $.Key }}, km__gone, km__position, km__sequence, km__committed_at, km__changes, km__row)
SELECT {{ names $.Key }}, 1, {{ .Position }}, {{ .Sequence }}, {{ .At }}, 1, (SELECT coalesce(max(km__row), 0) FROM {{ work "flow" }}) + row_number() OVER ({{ dialect.AnyOrder }})
FROM (
  SELECT {{ names $.Key }} FROM {{ work "flow" }}
  WHERE km__position < {{ .Position }} OR km__position = {{ .Position }} AND km__sequence < {{ .Sequence }}
  {{ with $.Condition }}UNION SELECT {{ names $.Key }} FROM {{ $.Stored }} t WHERE {{ . }}{{ end }}
  GROUP BY {{ names $.Key }}
) s
WHERE {{ include "complete" $.Key }} AND NOT EXISTS (
  SELECT 1 FROM {{ include "correlated" (list (work "flow") "f" $.Key "km__position" "km__sequence") }} WHERE {{ matches "f" "s" $.Key }}
    AND (f.km__position = {{ .Position }} AND f.km__sequence > {{ .Sequence }}{{ if and .Last (not .Reborn) }} OR f.km__position > {{ .Position }}{{ end }}))
{{ end }}

-- A change that breaks a rule, .Condition, lends no values to a later one.
-- step: drop_fixed
{{ with .Condition }}
DELETE FROM {{ work "flow" }} WHERE km__row IN (
  SELECT km__row FROM {{ work "flow" }} f
  WHERE km__gone = 0 AND ({{ . }})
    AND EXISTS (SELECT 1 FROM {{ include "correlated" (list (work "flow") "s" $.Key "km__position") }}
      WHERE {{ matches "s" "f" $.Key }} AND s.km__position > f.km__position))
{{ end }}

-- The changes up to position .Value that break a rule, .Condition.
-- step: drop_misjudged
{{ with .Condition }}
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f WHERE km__gone = 0 AND km__position <= {{ $.Value }} AND ({{ . }}))
{{ end }}

-- Where only a key's last change will be kept, it takes over the first values since the key's last delete.
-- step: keep_first
{{ with cols "keep" }}
{{ include "update_from" (dict "Table" (work "flow") "Set" (include "assign" .) "From" (include "first_values" $.Key)
  "Where" (list "s.km__row = t.km__row" (differs "s" "t" .))) }}
{{ end }}

-- step: gone_keys
SELECT DISTINCT {{ names .Key }} FROM {{ work "flow" }} WHERE km__gone = 1

-- The values come by a join, since Oracle's first_value takes no LOB.
-- fragment: first_values
(SELECT s.km__row, {{ cols "keep" | each "f.{col}" | join ", " }}
  FROM (
    SELECT km__row, first_value(km__row) OVER (PARTITION BY {{ comparable "s" . }}, km__life ORDER BY km__position, km__sequence) AS km__first
    FROM (
      SELECT s.*, sum(km__gone) OVER (PARTITION BY {{ comparable "s" . }} ORDER BY km__position, km__sequence) AS km__life FROM {{ work "flow" }} s
    ) s
    WHERE km__gone = 0
  ) s
  JOIN {{ work "flow" }} f ON f.km__row = s.km__first
  WHERE s.km__row <> s.km__first)

-- Keeps each key's last change, or its last of each transaction. Two rows that one transaction leaves with one key
-- both stay, for the key's rule to reject.
-- step: collapse
DELETE FROM {{ work "flow" }} WHERE km__row IN (
  SELECT km__row FROM (
    SELECT km__row, km__gone, km__position, km__sequence,
      max(km__position) OVER (PARTITION BY {{ comparable "s" .Key }}) AS km__last_position,
      max(km__sequence) OVER (PARTITION BY {{ comparable "s" .Key }}, km__position) AS km__last_sequence,
      max(CASE WHEN km__gone = 1 THEN km__sequence END) OVER (PARTITION BY {{ comparable "s" .Key }}, km__position) AS km__last_delete
    FROM {{ work "flow" }} s
    WHERE {{ include "complete" .Key }}
  ) s
  WHERE km__sequence < km__last_delete OR km__gone = 1 AND km__sequence < km__last_sequence
    {{ if .Feed.Last }}OR km__position < km__last_position{{ end }})

-- step: spare
DELETE FROM {{ work "flow" }} WHERE km__row IN (
  SELECT km__row FROM {{ work "flow" }} f WHERE km__gone = 1 AND EXISTS (SELECT 1 FROM {{ include "correlated" (list .Others "t" .Key) }} WHERE {{ matches "t" "f" .Key }}))

-- A window comes in the order of its key. Where the target lies in that order too, walking its index beats hashing.
-- step: walk_index
{{ if eq .Dialect.Name "postgres" }}
SELECT set_config('enable_hashjoin', 'off', true) FROM pg_stats
WHERE (schemaname, tablename, attname) = ({{ literal .Target.Schema }}, {{ literal .Target.Name }}, {{ literal (first .Key).Name }}) AND correlation > 0.5
{{ end }}
