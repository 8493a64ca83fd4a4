{{ define "upsert setup" }}
CREATE TABLE base.{{ .Table }} AS SELECT * FROM src.day1;
{{ if .Postgres }}ALTER TABLE base.{{ .Table }} ADD PRIMARY KEY ({{ each "#" ", " .Key }});{{ end }}
{{ end }}

-- Unchanged rows are not written, and nothing is checked.
{{ define "upsert" }}
MERGE INTO base.{{ .Table }} t
USING {{ .Source }} s ON {{ template "same key" . }}
WHEN NOT MATCHED THEN INSERT ({{ template "columns" . }}) VALUES ({{ each "s.#" ", " .Names }})
WHEN MATCHED AND {{ template "differs" . }} THEN UPDATE SET {{ each "# = s.#" ", " .Attributes }};
{{ end }}

{{ define "remote upsert" }}
CREATE TABLE base.arrived (LIKE base.{{ .Table }});
\copy base.arrived FROM pstdin (FORMAT binary)
ANALYZE base.arrived ({{ each "#" ", " .Key }});
{{ template "upsert" .From "base.arrived" }}
DROP TABLE base.arrived;
{{ end }}
