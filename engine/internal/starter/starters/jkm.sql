/* km
description: Read each table's changes from TABLE_changes, which something else fills in commit order.
included: 'km_xid <= {{ int64 .Mark }}'
*/

-- TABLE_changes has the table's columns, change_position, change_operation (I, U or D) and changed_at.
-- The journal's position is the last change_position that it has read.

-- step: start action=install into=position
SELECT coalesce(max(change_position), 0) AS position FROM {{ include "positions" . }} c

-- step: mark action=snapshot into=mark
SELECT coalesce(max(change_position), 0) AS mark, current_timestamp AS taken_at FROM {{ include "positions" . }} c

-- step: copy action=snapshot each=table pipe=journal
SELECT {{ names .Table.Columns }} FROM {{ .Table }}

-- step: bounds action=read into=position
SELECT coalesce(max(change_position), {{ int64 .Position }}) AS position, min(change_position) AS lowest, max(change_position) AS highest
FROM {{ include "positions" . }} c WHERE change_position > {{ int64 .Position }}

-- step: changes action=read each=table pipe=journal
SELECT {{ names .Table.Columns }},
  CASE change_operation WHEN 'I' THEN 'insert' WHEN 'U' THEN 'update' WHEN 'D' THEN 'delete' END AS km_operation,
  change_position AS km_position, change_position AS km_sequence, changed_at AS km_committed_at, change_position AS km_xid
FROM {{ include "changes" .Table }} WHERE change_position > {{ int64 .Position }}

-- fragment: changes
{{ ident .Schema }}.{{ ident (print .Name "_changes") }}

-- fragment: positions
({{ range $i, $table := .Tables }}{{ if $i }} UNION ALL {{ end }}SELECT change_position FROM {{ include "changes" $table }}{{ end }})
