/* km
description: Add the flow's rows to the target, or replace its contents with them.
options:
  truncate: {type: bool, help: "Replace the contents of the target, or of its slice"}
removes: '{{ .Options.truncate }}'
repeatable: false
replace_option: truncate
grain: '{{ if .Journal }}any{{ else }}key{{ end }}'
streams: '{{ not .Reload }}'
*/

-- DELETE, unlike TRUNCATE, lets readers go on seeing the old rows until the commit. Only a partition that loses all
-- its rows is truncated.
-- step: empty modifies=target counts=deleted if=option:truncate,filled
{{ if .Target.Partitioning }}
{{ include "delete_by_partition" (dict "Target" .Target "Slice" .Slice "Condition" (include "is_replaced" .)) }}
{{ else }}
DELETE FROM {{ .Target }} s
WHERE {{ include "is_replaced" . }}
{{ end }}

-- step: count_deleted if=option:truncate,filled,partitioned counts=query
SELECT {{ include "deleted_rows" . }} AS deleted

-- Holds for a stored row s that a truncate removes. With a key, the row of a key whose new row was rejected stays.
-- fragment: is_replaced
{{ .Slice }}
{{ if .Key }}
  AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list (include "rejected_keys" .) "t" .Key) }} WHERE {{ matches "t" "s" .Key }})
{{ end }}

-- Such a key is stored, and is neither in the flow nor missing.
-- fragment: rejected_keys
(SELECT {{ names .Key }} FROM {{ .Target }} t
    WHERE NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Flow "f" .Key) }} WHERE {{ matches "f" "t" .Key }})
      AND NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Missing "m" .Key) }} WHERE {{ matches "m" "t" .Key }}))

-- pipe=target sends the query's rows into the target: straight from a file or another server if it can, or by an INSERT.
-- step: insert pipe=target counts=inserted
{{ if and .Reload (not .Target.Empty) }}
{{ include "lacking" . }}
{{ else }}
SELECT {{ names .Columns }} FROM {{ .Flow }} s
{{ end }}

-- A reload reads rows that earlier runs have added, so it adds only the copies that the target lacks: the third of three
-- like rows, if the target has two. A row past all that was ever read needs no comparing.
-- fragment: lacking
{{ $identity := or .Key (cols "not (ignore or unsteady)") (cols "not (ignore or new)") }}
SELECT {{ .Columns | each "s.{col}" | join ", " }}
FROM (
  SELECT s.*, row_number() OVER (PARTITION BY s.km__hash{{ .Dialect.AnyOrder }}) AS km__copy
  FROM (SELECT s.*, {{ fingerprint "s" $identity }} AS km__hash FROM {{ .Flow }} s{{ with .Unread }} WHERE s.{{ . }} = 0{{ end }}) s
) s
LEFT JOIN (
  SELECT km__hash, count(*) AS km__copies
  FROM (SELECT {{ fingerprint "t" $identity }} AS km__hash FROM {{ .Target }} t WHERE {{ .Slice }}) t
  GROUP BY km__hash
) t ON t.km__hash = s.km__hash
WHERE s.km__copy > coalesce(t.km__copies, 0)
{{ if .Unread }}UNION ALL SELECT {{ names .Columns }} FROM {{ .Flow }} s WHERE s.{{ .Unread }} = 1{{ end }}

-- On a database without transactions, a truncate and its insert are one MERGE.
-- import: append/at_once
