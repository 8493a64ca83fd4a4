-- Part of IKM satellite: the changes of a mapping that reads a journal.

-- Each key's newest stored row, and then its changes in the order of the log.
-- step: log create=timeline if=by_journal
{{ with column .Options.load_date }}{{ if not (.Holds $.Journal.CommittedAt) }}{{ fail (print .Name " is " .Type ", which cannot order changes that are a microsecond apart") }}{{ end }}{{ end }}
SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY km__order) AS km__n,
  max(km__loaded) OVER (PARTITION BY {{ comparable "s" .Key }}) AS km__after
FROM (
  SELECT {{ names .Columns }}, greatest({{ .Journal.Gone }}, {{ include "delete_marker" . }}) AS km__deleted,
    CAST(NULL AS {{ (column .Options.load_date).Type }}) AS km__loaded, {{ .Journal.CommittedAt }} AS km__at, {{ .Journal.Position }} AS km__order, {{ .Journal.Gone }} AS km__gone
  FROM {{ .Flow }} s
  UNION ALL
  SELECT {{ names .Columns }}, km__deleted, km__loaded, NULL, -1, 0
  FROM {{ include "latest" (dict "Context" . "For" .Flow) }} t
) s

-- The changes that say something new. km__at is the commit's time, and km__ticks the number of the key's earlier ones.
-- step: log_changes create=changes if=by_journal
SELECT {{ .Columns | each "s.{col}" | join ", " }}, s.km__deleted, 1 - s.km__gone AS km__fresh, coalesce(t.km__deleted, 1) AS km__new, s.km__after, s.km__at,
  row_number() OVER (PARTITION BY {{ comparable "s" .Key }} ORDER BY s.km__n) - 1 AS km__ticks
FROM {{ include "with_previous" . }}
WHERE s.km__order >= 0 AND ({{ include "changed" . }})

-- A key's changes are loaded a microsecond apart, and after its stored rows, so that the load date orders them.
-- fragment: spaced_load_date
{{ $now := include "vault_now" . -}}
{{ $behind := print "CASE WHEN s.km__after >= " $now -}}
{{ include "microseconds_later" (list
  (print $behind " THEN s.km__after ELSE " $now " END")
  (print "(s.km__ticks + " $behind " THEN 1 ELSE 0 END)")
  (column .Options.load_date).Type) }}
