-- Part of IKM satellite: the changes of a mapping with `effective`.
--
-- A row that repeats the one before it is not inserted, but the state table `repeats` remembers its time and the stored
-- row that it equals. If a late row comes between the two, it is inserted after all.

-- A target that has been emptied starts afresh.
-- step: forget modifies=state:repeats if=option:effective,empty
DELETE FROM {{ .State.repeats }}

-- The flow's rows for times that are not known yet, and those that bring a known row the value of a later column.
-- step: novel create=novel if=option:effective
{{ $later := cols "unsteady and version" }}
SELECT {{ range .Columns }}{{ if and .Unsteady (eq .OnChange "version") }}coalesce(s.{{ . }}, k.{{ . }}) AS {{ else }}s.{{ end }}{{ . }}, {{ end }}
  s.km__deleted, CASE WHEN k.km__stored IS NULL THEN 0 ELSE 1 END AS km__completes, CASE WHEN k.km__stored = 1 THEN k.km__loaded END AS km__after
FROM (
  SELECT {{ names .Columns }}, {{ include "delete_marker" . }} AS km__deleted,
    row_number() OVER (PARTITION BY {{ comparable "s" .Key .Options.effective }} ORDER BY {{ comparable "s" .Options.effective }}) AS km__rank
  FROM {{ .Flow }} s
) s
LEFT JOIN {{ include "known" (dict "Context" . "For" .Flow) }} k ON {{ matches "s" "k" .Key .Options.effective }}
WHERE s.km__rank = 1 AND (k.km__stored IS NULL{{ range $later }} OR s.km__deleted = 0 AND k.{{ . }} IS NULL AND s.{{ . }} IS NOT NULL{{ end }})

-- Those rows in order among the known ones of their keys. km__stored is 1 for a row that the satellite has.
-- step: timeline create=timeline if=option:effective
SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.{{ .Options.effective }}) AS km__n
FROM (
  SELECT {{ names .Columns }}, km__deleted, km__completes, km__after, 1 AS km__fresh, 0 AS km__stored FROM {{ work "novel" }}
  UNION ALL
  SELECT {{ names .Columns }}, km__deleted, 0, CASE WHEN km__stored = 1 THEN km__loaded END, 0, km__stored
  FROM {{ include "known" (dict "Context" . "For" (work "novel")) }} k
  WHERE NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list (work "novel") "s" .Key .Options.effective) }} WHERE {{ matches "s" "k" .Key .Options.effective }})
) s

-- What is not stored and differs from the row before it: a new row, or a repeat that a late row has come in front of.
-- step: effective_changes create=changes if=option:effective
SELECT {{ .Columns | each "s.{col}" | join ", " }}, s.km__deleted, s.km__fresh, s.km__after, s.km__n,
  CASE WHEN s.km__completes = 0 THEN coalesce(t.km__deleted, 1) ELSE 0 END AS km__new
FROM {{ include "with_previous" . }}
WHERE s.km__stored = 0 AND (s.km__completes = 1 OR t.km__n IS NULL OR {{ include "changed" . }})

-- Notes the new repeats, each with the last row before it that is stored or about to be.
-- step: remember modifies=state:repeats if=option:effective
INSERT INTO {{ .State.repeats }} ({{ names .Key .Options.effective }}, km__from, km__loaded)
SELECT {{ each "s.{col}" .Key .Options.effective | join ", " }}, t.{{ .Options.effective }}, CASE WHEN t.km__stored = 1 THEN t.km__after ELSE {{ include "vault_now" . }} END
FROM (
  SELECT {{ each "s.{col}" .Key .Options.effective | join ", " }}, s.km__n, s.km__fresh,
    max(CASE WHEN s.km__stored = 1 OR c.km__n IS NOT NULL THEN s.km__n END) OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.km__n ROWS UNBOUNDED PRECEDING) AS km__equal
  FROM {{ work "timeline" }} s LEFT JOIN {{ work "changes" }} c ON {{ matches "s" "c" .Key }} AND c.km__n = s.km__n
) s
JOIN {{ work "timeline" }} t ON {{ matches "s" "t" .Key }} AND t.km__n = s.km__equal
WHERE s.km__fresh = 1 AND s.km__equal < s.km__n

-- What earlier runs were told of the keys in .For: one row for each key and time. Checks precede new columns.
-- fragment: known
{{ $for := .For }}{{ with .Context }}{{ $c := . }}{{ $at := .Options.effective }}{{ $loaded := column .Options.load_date }}
{{ $values := "" }}
{{ range cols "not time" }}{{ $values = print $values (ternary (print "t." .) (print "CAST(NULL AS " .Type ") AS " .) ($c.Target.Has .)) ", " }}{{ end }}
(SELECT * FROM (
  SELECT k.*, row_number() OVER (PARTITION BY {{ comparable "k" .Key $at }} ORDER BY km__stored DESC, km__loaded DESC) AS km__rank
  FROM (
    SELECT {{ $values }}t.{{ $at }}, {{ include "deleted" . }} AS km__deleted, t.{{ $loaded }} AS km__loaded, 1 AS km__stored
    FROM {{ .Target }} t WHERE EXISTS (SELECT 1 FROM {{ include "correlated" (list $for "s" .Key) }} WHERE {{ matches "s" "t" .Key }})
    UNION ALL
    SELECT {{ $values }}r.{{ $at }}, {{ include "deleted" . }}, t.{{ $loaded }}, 0
    FROM {{ .State.repeats }} r JOIN {{ .Target }} t ON {{ matches "r" "t" .Key }} AND t.{{ $at }} = r.km__from AND t.{{ $loaded }} = r.km__loaded
    WHERE EXISTS (SELECT 1 FROM {{ include "correlated" (list $for "s" .Key) }} WHERE {{ matches "s" "r" .Key }})
  ) k
) k WHERE km__rank = 1)
{{ end }}

-- The header's rule effective_stored. In a column that has not always been filled, NULL contradicts nothing.
-- fragment: contradicts
{{ $known := include "known" (dict "Context" . "For" .Flow) -}}
EXISTS (SELECT 1 FROM {{ include "correlated" (list $known "k" .Columns "km__deleted") }}
  WHERE {{ matches "k" "f" .Key .Options.effective }} AND (k.km__deleted <> {{ with .Options.deleted_when }}f.{{ . }}{{ else }}0{{ end }}
    OR k.km__deleted = 0 AND ({{ differs "k" "f" (cols "version and not unsteady") }}
    {{ range cols "version and unsteady" }} OR k.{{ . }} IS NOT NULL AND f.{{ . }} IS NOT NULL AND {{ differs "k" "f" . }}{{ end }})))
