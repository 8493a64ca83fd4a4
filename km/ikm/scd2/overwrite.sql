-- Part of IKM scd2: the changes that are written into stored versions.

-- A change that needs no new version goes into the open one.
-- step: overwrite modifies=target if=filled,by_clock,overwrites
{{ include "update_from" (dict
  "Table" .Target
  "Set" (include "assign" (cols "not key"))
  "From" (work "changes")
  "Where" (list "s.km__new = 0 AND s.km__closes = 0" (matches "s" "t" .Key) (include "is_open" .))) }}

-- fragment: overwrites
{{ if cols "overwrite or overwrite_all or new" }}yes{{ end }}

-- `on_change: overwrite_all` reaches the closed versions too.
-- step: overwrite_all modifies=target if=filled,by_clock,overwrites_all
{{ $everywhere := cols "overwrite_all" }}
{{ include "update_from" (dict
  "Table" .Target
  "Set" (include "assign" $everywhere)
  "From" (work "changes")
  "Where" (list "s.km__deleted = 0" (matches "s" "t" .Key) (include "is_member" .) (differs "s" "t" $everywhere))) }}
