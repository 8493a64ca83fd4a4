{{ define "scd2 setup" }}
CREATE TABLE base.{{ .Table }} AS
SELECT s.*, TIMESTAMPTZ '{{ .FirstClock }}' AS valid_from, CAST(NULL AS timestamptz) AS valid_to FROM src.day1 s;
{{ if .Postgres }}CREATE UNIQUE INDEX ON base.{{ .Table }} ({{ each "#" ", " .Key }}) WHERE valid_to IS NULL;{{ end }}
{{ end }}

-- One join finds the changes, and only they are written. Nothing is checked, not even the key.
{{ define "scd2" }}
BEGIN;
CREATE TEMPORARY TABLE difference {{ if .Postgres }}ON COMMIT DROP {{ end }}AS
SELECT {{ each "t.# AS closes_#" ", " .Key }}, s.*
FROM {{ .Source }} s
{{ if .Snapshot }}FULL{{ else }}LEFT{{ end }} JOIN (SELECT * FROM base.{{ .Table }} WHERE valid_to IS NULL) t ON {{ template "same key" . }}
WHERE t.id IS NULL OR s.id IS NULL OR {{ template "differs" . }};
{{ if .Postgres }}ANALYZE difference ({{ each "closes_#" ", " .Key }});{{ end }}

UPDATE base.{{ .Table }} t SET valid_to = '{{ .SecondClock }}'
FROM difference d
WHERE t.valid_to IS NULL AND {{ each "t.# = d.closes_#" " AND " .Key }};

INSERT INTO base.{{ .Table }} ({{ template "columns" . }}, valid_from)
SELECT {{ template "columns" . }}, TIMESTAMPTZ '{{ .SecondClock }}' FROM difference WHERE id IS NOT NULL;
COMMIT;
{{ end }}

{{ define "scd2 columns" }}{{ template "columns" . }}, valid_from, valid_to{{ end }}

-- With no baseline to compare, each of the source's rows must be its key's open version, dated by seen_at.
{{ define "effective got" }}
SELECT {{ template "columns" . }} FROM dw.{{ .Table }}
WHERE valid_to IS NULL AND valid_from = seen_at AND id IN (SELECT id FROM {{ .Source }})
{{ end }}
