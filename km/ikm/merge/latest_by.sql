-- Part of IKM merge: the option latest_by, with which the flow may have several rows for a key and the newest one wins.

-- The flow, with one row for each key: its newest row s, with the `keep` values of its oldest row o. The two are joined,
-- since Oracle's first_value takes no LOB.
-- fragment: latest
{{ if $time := .Options.latest_by }}{{ $key := comparable "s" .Key -}}
(SELECT {{ concat (cols "not keep" | each "s.{col}") (cols "keep" | each "o.{col}") | join ", " }}
FROM (
  SELECT {{ cols "not keep" | each "s.{col}" | join ", " }},
    row_number() OVER (PARTITION BY {{ $key }} ORDER BY s.{{ $time }} DESC NULLS LAST) AS km__rank
  FROM {{ .Flow }} s
) s
{{ if $kept := cols "keep" }}
JOIN (
  SELECT {{ cols "key or keep" | each "s.{col}" | join ", " }},
    row_number() OVER (PARTITION BY {{ $key }} ORDER BY s.{{ $time }}, {{ comparable "s" $kept }}) AS km__rank
  FROM {{ .Flow }} s
) o ON {{ matches "o" "s" .Key }} AND o.km__rank = 1
{{ end }}
WHERE s.km__rank = 1)
{{- else }}{{ .Flow }}{{ end }}

-- The header's rule. It holds for a flow row f if its key's newest rows have the same time and different values. The key's
-- older rows are rejected too, since they are out of date.
-- fragment: latest_tie
EXISTS (SELECT 1 FROM {{ include "correlated" (list (include "tied_keys" .) "tie" .Key) }} WHERE {{ matches "tie" "f" .Key }})

-- fragment: tied_keys
(
  SELECT {{ .Key | each "a.{col}" | join ", " }}
  FROM {{ include "latest" . }} a JOIN {{ .Flow }} b ON {{ matches "a" "b" .Key .Options.latest_by }}
  WHERE {{ differs "a" "b" (cols "not (key or keep or ignore)") }}
)

-- A row is superseded if the flow or the target has a newer one for its key.
-- step: count_superseded before=first_load counts=query if=option:latest_by
SELECT (SELECT count(*) FROM {{ .Flow }} s) - (
  SELECT count(*) FROM {{ include "latest" . }} s
  {{ if not .Target.Empty }}
  WHERE NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Target "t" .Key .Options.latest_by) }}
    WHERE {{ matches "s" "t" .Key }} AND t.{{ .Options.latest_by }} > s.{{ .Options.latest_by }})
  {{ end }}
) AS superseded{{ .Dialect.NoTable }}

-- A deleted key that returns with an older row keeps its newer values, but loses its flag.
-- step: revive modifies=target if=filled,option:latest_by,flags_deletes
UPDATE {{ .Target }} t SET {{ column .Options.is_deleted }} = {{ include "flag_off" . }}{{ include "restamp" . }}
WHERE {{ include "is_flagged" . }} AND EXISTS (SELECT 1 FROM {{ .Flow }} s WHERE {{ matches "s" "t" .Key }})
