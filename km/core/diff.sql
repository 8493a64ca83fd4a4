-- Statements that compare the rows that a target should have, s, with those that it has, t. Both are relations: .Expected
-- and .Stored. Each of .Fields has the .Parts that have to be equal, and is .Kept if the target may keep an older value.

-- How many rows there are of each kind, and how many of them differ in each field. With a key, the unpaired rows take a
-- second join, so this only counts the live rows and the expected keys, which tells whether there can be any.
-- step: count
SELECT km__kind, sum(km__rows) AS km__rows{{ range $i, $_ := .Flagged }}, sum(km__d{{ $i }}) AS km__d{{ $i }}{{ end }}
FROM ({{ if .Key }}{{ include "by_key" . }}{{ else }}{{ include "by_value" . }}{{ end }}) f
GROUP BY km__kind
UNION ALL
SELECT 'live', count(*){{ range .Flagged }}, 0{{ end }} FROM {{ .Stored }} t
{{ if .Key }}
UNION ALL
SELECT 'expected', count(*){{ range .Flagged }}, 0{{ end }} FROM {{ include "newest" . }} s{{ with .Marker }} WHERE s.{{ . }} = 0{{ end }}
{{ end }}

-- step: count_unpaired
SELECT km__kind, count(*) AS km__rows FROM ({{ include "unpaired" . }}) f GROUP BY km__kind

-- The differences themselves. km__id identifies a row, and km__was says what the target has under that ID.
-- step: list
SELECT * FROM ({{ if .Key }}{{ include "by_key" . }} UNION ALL {{ include "unpaired" . }}{{ else }}{{ include "by_value" . }}{{ end }}) f
WHERE km__kind <> 'kept' FETCH FIRST {{ .Limit }} ROWS ONLY

-- The IDs of the rows .Expected, with 1 for those that meet .Changed.
-- step: list_read
SELECT {{ fingerprint "s" .Identity }} AS km__id, CASE WHEN {{ .Changed }} THEN 1 ELSE 0 END AS km__changed FROM {{ .Expected }} s

-- What the target has now under each ID.
-- step: list_stored
{{ if .Key }}SELECT {{ fingerprint "t" .Key }} AS km__id, {{ include "was" . }} AS km__was FROM {{ .Stored }} t
{{ else }}SELECT km__id, count(*) AS km__was FROM (SELECT {{ fingerprint "t" .Identity }} AS km__id FROM {{ .Stored }} t) t GROUP BY km__id{{ end }}

-- step: count_rejected
SELECT count(*) AS km__rows FROM {{ .Rejected }} s

-- fragment: was
{{ fingerprint "t" (.Parts false) }}


-- With a key. A finding has its kind, its number of rows and a flag for each of the fields .Flagged. With .Limit, it
-- also has the row's ID, its key and the two values of those fields.

-- fragment: by_key
{{ $new := print "t." (first .Key) " IS NULL" }}{{ $deleted := "1 = 0" }}{{ with .Marker }}{{ $deleted = print "s." . " = 1" }}{{ end }}
SELECT CASE
    WHEN {{ $new }} THEN 'missing'
    {{ with .Time }}WHEN t.{{ . }} > s.{{ . }} THEN 'kept'{{ end }}
    WHEN {{ $deleted }} THEN 'extra'
    WHEN {{ differs "s" "t" (.Parts false) }} THEN 'different'
    ELSE 'kept' END AS km__kind, 1 AS km__rows
  {{ range $i, $f := .Flagged }}, CASE WHEN {{ differs "s" "t" $f.Parts }} THEN 1 ELSE 0 END AS km__d{{ $i }}{{ end }}
  {{ if .Limit }}
  , {{ fingerprint "s" .Key }} AS km__id, CASE WHEN NOT {{ $new }} THEN {{ include "was" . }} END AS km__was
  {{ range $i, $f := .KeyFields }}, {{ include "shown" (list "s" $f) }} AS km__k{{ $i }}{{ end }}
  {{ range $i, $f := .Flagged }}, {{ include "shown" (list "s" $f) }} AS km__s{{ $i }}, {{ include "shown" (list "t" $f) }} AS km__t{{ $i }}{{ end }}
  {{ end }}
FROM {{ include "newest" . }} s
LEFT JOIN {{ .Stored }} t ON {{ matches "s" "t" .Key }}
WHERE {{ $new }} AND NOT {{ $deleted }} OR NOT {{ $new }} AND ({{ $deleted }} OR {{ differs "s" "t" (.Parts true) }})

-- The stored rows that are not expected, and the repeats of a key. No run removes a row whose key is NULL or was rejected.
-- fragment: unpaired
SELECT CASE
    {{ with .Rejected }}WHEN EXISTS (SELECT 1 FROM {{ include "correlated" (list . "s" $.Key) }} WHERE {{ matches "s" "t" $.Key }}) THEN 'kept'{{ end }}
    WHEN {{ if .Removes }}{{ .Key | each "t.{col} IS NOT NULL" | join " AND " }}{{ else }}1 = 0{{ end }} THEN 'extra'
    ELSE 'kept' END AS km__kind, 1 AS km__rows
  {{ include "alone" . }}
FROM {{ .Stored }} t
WHERE NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Expected "s" .Key) }} WHERE {{ matches "s" "t" .Key }})
{{ if not .StoredUnique }}
UNION ALL
SELECT 'repeated', 1 {{ include "alone" . }} FROM {{ include "repeats" (list . .Stored) }} t
{{ end }}
{{ if not .ExpectedUnique }}
UNION ALL
SELECT 'missing', 1 {{ include "alone" . }} FROM {{ include "repeats" (list . .Expected) }} t
{{ end }}

-- The rest of a finding about a row t that has no partner.
-- fragment: alone
{{ if .Limit }}
{{ range .Flagged }}, 0{{ end }}, {{ fingerprint "t" .Key }}, {{ include "was" . }}
{{ range .KeyFields }}, {{ include "shown" (list "t" .) }}{{ end }}
{{ range .Flagged }}, NULL, NULL{{ end }}
{{ end }}

-- Given the comparison and a relation: the rows that come after the first of their key. Grouping finds the few such keys
-- quicker than numbering every row would.
-- fragment: repeats
{{ $key := (first .).Key }}
(SELECT * FROM (
  SELECT t.*, row_number() OVER (PARTITION BY {{ comparable "t" $key }}{{ dialect.AnyOrder }}) AS km__copy
  FROM {{ last . }} t
  WHERE ({{ comparable "t" $key }}) IN (SELECT {{ comparable "r" $key }} FROM {{ last . }} r GROUP BY {{ comparable "r" $key }} HAVING count(*) > 1)
) t WHERE km__copy > 1)

-- One expected row for each key: its newest, if the IKM takes several.
-- fragment: newest
{{ if .Several -}}
(SELECT * FROM (
  SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }}{{ with .Order }} ORDER BY s.{{ . }} DESC NULLS LAST{{ else }}{{ .Dialect.AnyOrder }}{{ end }}) AS km__rank
  FROM {{ .Expected }} s
) s WHERE km__rank = 1)
{{- else }}{{ .Expected }}{{ end }}

-- Given an alias and a field: its value as text. A second part has the text of a value that the first could not hold.
-- fragment: shown
{{ $alias := first . }}{{ $parts := (last .).Parts -}}
{{ if eq (len $parts) 2 }}coalesce({{ $alias }}.{{ last $parts }}, {{ text $alias (first $parts) }}){{ else }}{{ text $alias (first $parts) }}{{ end }}


-- Without a key, equal rows are counted on both sides.

-- fragment: by_value
{{ $parts := .Identity }}
SELECT CASE WHEN sum(km__sign) > 0 THEN 'missing' ELSE '{{ if .Removes }}extra{{ else }}kept{{ end }}' END AS km__kind, abs(sum(km__sign)) AS km__rows
  {{ if .Limit }}
  , min({{ fingerprint "s" $parts }}) AS km__id, nullif(count(CASE WHEN km__sign < 0 THEN 1 END), 0) AS km__was
  {{ range $i, $f := .KeyFields }}, min({{ include "shown" (list "s" $f) }}) AS km__k{{ $i }}{{ end }}
  {{ end }}
FROM (
  SELECT {{ range $parts }}s.{{ . }}, {{ end }}1 AS km__sign FROM {{ .Expected }} s
  UNION ALL
  SELECT {{ range $parts }}t.{{ . }}, {{ end }}-1 FROM {{ .Stored }} t
) s
{{ with $parts }}GROUP BY {{ comparable "s" . }}{{ end }}
HAVING sum(km__sign) <> 0


-- A table from another server is copied to .Expected, which has .Columns.

-- step: create_copy
CREATE {{ .Dialect.WorkTable }} {{ .Expected }} ({{ .Columns | each "{col} {type}" | join ", " }})

-- step: analyze_copy
{{ include "analyze" (dict "Table" .Expected) }}

-- step: drop_copy
DROP TABLE {{ .Expected }}{{ if eq .Dialect.Name "oracle" }} PURGE{{ end }}
