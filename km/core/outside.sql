-- Statements on the positions of a journal's outside subscribers. They lie beside the mappings', under an ID of their
-- own, since the journal's holder rewrites all that bear the journal's.

-- step: read
SELECT mapping, target, source_table, position FROM {{ .Own "subscribers" }} WHERE journal_id = {{ include "id" . }} ORDER BY mapping

-- step: forget
DELETE FROM {{ .Own "subscribers" }} WHERE journal_id = {{ include "id" . }} AND mapping = {{ literal (first .Subscribers).Mapping }}

-- step: record
{{ with first .Subscribers }}
INSERT INTO {{ $.Own "subscribers" }} VALUES ({{ include "id" $ }}, {{ literal .Mapping }}, {{ literal .Target }}, {{ literal .Table }}, {{ .Position }})
{{ end }}

-- fragment: id
{{ literal (print .ID "/outside") }}
