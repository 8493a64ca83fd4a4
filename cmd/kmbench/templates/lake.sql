-- The two days of data.sql in Trino's SQL, and the baseline's target after the first.
{{ define "lake data" }}
CREATE SCHEMA src;
CREATE SCHEMA base;
{{ range $day, $later := .Days }}
CREATE TABLE src.{{ $day }} AS
SELECT n AS id,
  'Customer ' || lower(substr(to_hex(md5(to_utf8(format('name%d', n)))), 1, 10)) AS name,
  CASE WHEN n % 50 > 0 THEN lower(substr(to_hex(md5(to_utf8(format('mail%d', n)))), 1, 12)) || '@example.org' END AS email,
  format('%d %s Avenue', 1 + n % 900, lower(substr(to_hex(md5(to_utf8(format('road%d', n)))), 1, 14))) AS street,
  format('Town %d', n % 5000){{ if $later }} || IF(n % 20 = 11, ' Upper', ''){{ end }} AS city,
  format('L%d', n % 200) AS country,
  ARRAY['family', 'small', 'medium', 'global'][1 + n % 4] AS segment,
  CAST(n * 6007 % 10000000 * 0.01 AS decimal(14,2)) AS balance,
  CAST(n * 37 % 1000 AS integer) AS score,
  n % 9 > 0 AS active,
  date_add('day', n % 20000, DATE '1952-03-01') AS born,
  CAST(from_unixtime(1740000000 + 7 * n) AS timestamp(6) with time zone) AS seen_at
FROM TABLE(sequence(start => 1, stop => {{ $.Rows }}{{ if $later }} + {{ $.Rows }} / 100{{ end }})) numbers (n)
{{ if $later }}WHERE n > {{ $.Rows }} OR n % 200 <> 42{{ end }};
{{ end }}
CREATE TABLE base.{{ .Table }} AS
SELECT s.*, {{ template "lake clock" .FirstClock }} AS valid_from, CAST(NULL AS timestamp(6) with time zone) AS valid_to FROM src.day1 s
{{ end }}

{{ define "lake clock" }}CAST(from_iso8601_timestamp('{{ . }}') AS timestamp(6) with time zone){{ end }}

-- One join finds the changes, and gives a row to close a version, to open one, or both. Nothing is checked, not even the key.
{{ define "lake scd2" }}
MERGE INTO base.{{ .Table }} t
USING (
  SELECT IF(closing, d.closes) AS closes, {{ each "d.#" ", " .Names }}
  FROM (
    SELECT t.id AS closes, s.*
    FROM {{ .Source }} s
    FULL JOIN (SELECT * FROM base.{{ .Table }} WHERE valid_to IS NULL) t ON {{ template "same key" . }}
    WHERE t.id IS NULL OR s.id IS NULL OR {{ each "t.# IS DISTINCT FROM s.#" " OR " .Attributes }}
  ) d
  CROSS JOIN UNNEST(ARRAY[true, false]) u (closing)
  WHERE IF(closing, d.closes, d.id) IS NOT NULL
) s ON t.id = s.closes AND t.valid_to IS NULL
WHEN MATCHED THEN UPDATE SET valid_to = {{ template "lake clock" .SecondClock }}
WHEN NOT MATCHED THEN INSERT ({{ template "columns" . }}, valid_from) VALUES ({{ each "s.#" ", " .Names }}, {{ template "lake clock" .SecondClock }})
{{ end }}

-- Gives the statements that take both targets back to where they are now.
{{ define "lake restore" }}
SELECT format('CALL system.rollback_to_snapshot(''dw'', ''{{ .Table }}'', %d); CALL system.rollback_to_snapshot(''base'', ''{{ .Table }}'', %d)', a.snapshot_id, b.snapshot_id)
FROM dw."{{ .Table }}$refs" a, base."{{ .Table }}$refs" b
{{ end }}

{{ define "lake differing" }}
SELECT (SELECT ROW(count(*), checksum(ROW({{ template "scd2 columns" . }}))) FROM dw.{{ .Table }})
  IS DISTINCT FROM (SELECT ROW(count(*), checksum(ROW({{ template "scd2 columns" . }}))) FROM base.{{ .Table }})
{{ end }}
