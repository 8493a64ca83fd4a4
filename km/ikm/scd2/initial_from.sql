-- Part of IKM scd2: a note for an initial_from that is set after the first load.

-- Stored versions are never redated unasked, so the note gives the statement. A change of any option sets .Adopting for one run.
-- step: late_initial_from note if=filled,option:initial_from,options_changed
{{ $from := column .Options.valid_from }}
{{ $start := typed $from .Options.initial_from }}
{{ $late := print "t." $from " > " $start " AND " (include "is_member" .)
  " AND NOT EXISTS (SELECT 1 FROM " (include "correlated" (list .Target "s" .Key $from)) " WHERE " (matches "s" "t" .Key) " AND s." $from " < t." $from ")" }}
SELECT {{ literal (print "initial_from does not move the versions that are already stored; to backdate each key's first one: UPDATE "
  .Target " t SET " $from " = " $start " WHERE " $late) }}{{ .Dialect.NoTable }}
WHERE EXISTS (SELECT 1 FROM {{ .Target }} t WHERE {{ .Slice }} AND {{ $late }})
{{ if and (eq .Options.backdate "first_load") (not .Options.effective) }}
  -- Later keys are meant to start later.
  AND NOT EXISTS (SELECT 1 FROM {{ .Target }} t WHERE {{ .Slice }} AND t.{{ $from }} <= {{ $start }} AND {{ include "is_member" . }})
{{ end }}

-- fragment: options_changed
{{ if .Adopting }}yes{{ end }}
