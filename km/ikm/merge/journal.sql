-- Part of IKM merge: a key that a journal deletes and inserts again within one batch.

-- Its `keep` columns take new first values, as they would if the delete had come in a run of its own.
-- step: renew modifies=target if=has_reborn
{{ include "update_from" (dict
  "Table" .Target
  "Set" (include "assign" (cols "keep"))
  "From" (print "(SELECT s.* FROM " .Flow " s JOIN " .Reborn " r ON " (matches "r" "s" .Key) ")")
  "Where" (list (matches "s" "t" .Key) (differs "s" "t" (cols "keep")))) }}

-- fragment: has_reborn
{{ if .Reborn }}yes{{ end }}
