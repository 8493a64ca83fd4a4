{{ define "schema" }}
CREATE SCHEMA src;
CREATE TABLE src.country (code text PRIMARY KEY);
INSERT INTO src.country SELECT 'L' || n - 1 FROM generate_series(1, 200) n;
{{ end }}

{{ define "definitions" }}{{ range $i, $c := .Columns }}{{ if $i }}, {{ end }}{{ .Name }} {{ .Type }}{{ end }}{{ end }}

{{ define "extract" }}
CREATE TABLE src.{{ .Day }} AS
SELECT
{{- range $i, $c := .Columns }}{{ if $i }},{{ end }}
  CAST({{ .Value }}
  {{- if eq .Name "city" }} || CASE WHEN {{ $.Changed }} THEN ' Upper' ELSE '' END{{ end }}
  {{- if and (eq .Name "seen_at") $.Restamped }} + CASE WHEN {{ $.Changed }} THEN INTERVAL '24 hours' ELSE INTERVAL '0' END{{ end }}
  AS {{ .Type }}) AS {{ .Name }}
{{- end }}
FROM ({{ .Numbers }}) numbers;
{{ if .HasPrimaryKey }}ALTER TABLE src.{{ .Day }} ADD PRIMARY KEY ({{ each "#" ", " .Key }});{{ end }}
VACUUM (FREEZE, ANALYZE) src.{{ .Day }};
{{ end }}

{{ define "write csv" }}
\copy {{ .Source }} TO '{{ .File }}' (FORMAT csv, HEADER)
{{ end }}

-- PostgreSQL's text format is also MariaDB's, but for booleans and time zones.
{{ define "write for mariadb" }}
\copy (SELECT id, name, email, street, city, country, segment, balance, score, CAST(active AS integer), born, seen_at AT TIME ZONE 'UTC' FROM {{ .Source }}) TO '{{ .File }}'
{{ end }}

{{ define "load mariadb" }}
SET time_zone = '+00:00';
CREATE TABLE {{ .Table }} (id bigint PRIMARY KEY, name varchar(40), email varchar(40), street varchar(40), city varchar(40),
  country varchar(8), segment varchar(8), balance decimal(14,2), score integer, active boolean, born date, seen_at timestamp NULL);
LOAD DATA LOCAL INFILE '{{ .File }}' INTO TABLE {{ .Table }}
{{ end }}

{{ define "source rows" }}SELECT * FROM {{ .Source }}{{ end }}
