/* km
description: Let PostgreSQL fetch a table from another PostgreSQL server itself, through postgres_fdw.
options:
  fetch_size: {type: int, default: 10000, help: Rows per round trip}
  host: {type: string, help: "The source's host as the staging server reaches it, if that differs"}
  port: {type: int, help: "The source's port as the staging server reaches it, if that differs"}
*/

-- step: extension phase=prepare
{{ if or (ne .Dialect.Name "postgres") (ne .Origin.Dialect "postgres") }}
  {{ fail "LKM dblink joins two PostgreSQL servers; use LKM sql here" }}
{{ else if not .Origin.Table }}
  {{ fail "LKM dblink reads a table or a view; use LKM sql for a query" }}
{{ end }}
CREATE EXTENSION IF NOT EXISTS postgres_fdw

-- The link is made and dropped inside the load's transaction, so no other session ever sees the password, even if
-- kmrun is killed. All of a mapping's sources on one connection share the link, and so one snapshot.
-- step: server
CREATE SERVER IF NOT EXISTS {{ .Origin.Link }} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
  fetch_size {{ literal (print .Options.fetch_size) }}
  {{- with or .Options.host .Origin.Host }}, host {{ literal . }}{{ end }}
  {{- with or .Options.port .Origin.Port }}, port {{ literal (print .) }}{{ end }}
  {{- with .Origin.Database }}, dbname {{ literal . }}{{ end }}
  {{- with get .Origin.Parameters "sslmode" }}, sslmode {{ literal . }}{{ end }})

-- step: user
CREATE USER MAPPING IF NOT EXISTS FOR CURRENT_USER SERVER {{ .Origin.Link }}
{{ with .Origin.User }}OPTIONS (user {{ literal . }}{{ with $.Origin.Password }}, password {{ literal . }}{{ end }}){{ end }}

-- step: foreign_table
CREATE FOREIGN TABLE {{ work "foreign" }} ({{ .Origin.Columns | each "{col} {type}" | join ", " }})
SERVER {{ .Origin.Link }} OPTIONS (schema_name {{ literal .Origin.Schema }}, table_name {{ literal .Origin.Table }})

-- step: copy create=rows
{{ .SourceFrom (work "foreign") }}

-- step: drop_link phase=publish
DROP SERVER IF EXISTS {{ .Origin.Link }} CASCADE
