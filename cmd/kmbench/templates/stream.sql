-- A row's last change has the source's time of commit in a column, and the warehouse's in its xmin.
{{ define "delays" }}
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY delay), percentile_cont(0.99) WITHIN GROUP (ORDER BY delay), max(delay)
FROM ({{ range $i, $table := .Tables }}{{ if $i }} UNION ALL {{ end }}
  SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin) - committed_at) AS delay FROM dw.{{ $table }} WHERE committed_at > '{{ $.Since }}'
{{ end }}) d;
{{ end }}

{{ define "sizes" }}
SELECT sum(pg_total_relation_size(oid)) FILTER (WHERE relnamespace = 'kmrun'::regnamespace) / 1e6,
  sum(pg_total_relation_size(oid)) FILTER (WHERE relnamespace = 'pg_catalog'::regnamespace) / 1e6
FROM pg_class WHERE relkind = 'r';
{{ end }}

{{ define "plant setup" }}
CREATE TABLE alert (id bigserial PRIMARY KEY, raised_at timestamptz NOT NULL DEFAULT now());
CREATE TABLE reading (id integer PRIMARY KEY, sensor integer NOT NULL, dose double precision NOT NULL) WITH (fillfactor = 50);
INSERT INTO reading SELECT i, i % 100, i FROM generate_series(1, {{ . }}) i;
VACUUM (ANALYZE);
{{ end }}

{{ define "burst" }}
DO $$
DECLARE began timestamptz := clock_timestamp();
BEGIN
  FOR i IN 1..{{ .Transactions }} LOOP
    UPDATE reading SET dose = dose + 1 WHERE id > (i - 1)::bigint * {{ .Rows }} / {{ .Transactions }} AND id <= i::bigint * {{ .Rows }} / {{ .Transactions }};
    COMMIT;
    PERFORM pg_sleep_until(began + i * interval '{{ .Seconds }} s' / {{ .Transactions }});
  END LOOP;
END $$;
{{ end }}

{{ define "dashboard" }}
SET max_parallel_workers_per_gather = 0;
SELECT sensor, avg(dose), max(dose), (SELECT max(raised_at) FROM dw.alert) FROM dw.reading GROUP BY sensor;
{{ end }}
