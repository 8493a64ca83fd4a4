-- Statements on a journal's store. .Table is the table that holds one source table's changes.

-- step: read_journal
SELECT state FROM {{ .Own "journals" }} WHERE {{ include "this" . }}

-- step: insert_journal
INSERT INTO {{ .Own "journals" }} VALUES ({{ literal .Journal }}, {{ include "context" . }}, {{ literal .State }})

-- step: update_journal
UPDATE {{ .Own "journals" }} SET state = {{ literal .State }} WHERE {{ include "this" . }}

-- step: read_subscribers
SELECT mapping, target, source_table, position FROM {{ .Own "subscribers" }} WHERE journal_id = {{ literal .ID }} ORDER BY mapping, target

-- step: forget_subscribers
DELETE FROM {{ .Own "subscribers" }} WHERE journal_id = {{ literal .ID }}

-- step: record_subscribers
{{ with .Subscribers }}
{{ $rows := list }}
{{ range . }}{{ $rows = append $rows (list (literal $.ID) (literal .Mapping) (literal .Target) (literal .Table) .Position) }}{{ end }}
INSERT INTO {{ $.Own "subscribers" }} {{ include "rows" $rows }}
{{ end }}

-- step: create_changes
CREATE TABLE {{ .Table }} ({{ .Columns | each "{col} {type}" | join ", " }})

-- step: create_copy
CREATE {{ .Dialect.WorkTable }} {{ .Table }} ({{ .Columns | each "{col} {type}" | join ", " }})

-- Makes room for a copy at .Position: the transactions since .After that the copy does not include move behind it.
-- step: place_copy
UPDATE {{ .Table }} SET km_position = km_position + {{ sub .Position .After }}
WHERE km_position > {{ .After }} AND NOT ({{ .Condition }})

-- step: backlog
SELECT count(*) AS backlog, coalesce(extract(epoch FROM now()) - extract(epoch FROM min(km_committed_at)), 0) AS lag
FROM {{ .Table }} WHERE km_position > {{ .Position }}

-- step: purge
DELETE FROM {{ .Table }} WHERE km_position <= {{ .Position }}

-- step: purge_all
{{ if .Dialect.TransactionalDDL }}TRUNCATE{{ else }}DELETE FROM{{ end }} {{ .Table }}

-- fragment: this
name = {{ literal .Journal }} AND context = {{ include "context" . }}

-- Oracle would take an empty name for NULL.
-- fragment: context
{{ literal (or .Context "(default)") }}
