-- Statements for watermarks.

-- A transaction that is still open may yet commit rows stamped with its start, so the watermark stays behind it.
-- step: horizon
{{ if eq .Dialect.Name "postgres" }}
SELECT least(now(), min(xact_start)) AS horizon
FROM pg_stat_activity
WHERE datname = current_database() AND backend_type = 'client backend'
{{ else if eq .Dialect.Name "oracle" }}
-- A column with no zone may be stamped in UTC or in the server's time, so the earlier of the two counts.
SELECT FROM_TZ(CAST(least(SYSDATE, CAST(SYS_EXTRACT_UTC(SYSTIMESTAMP) AS DATE)) - coalesce(max(SYSDATE - start_date), 0) AS TIMESTAMP), '+00:00') AS horizon
FROM gv$transaction
{{ end }}

-- Whatever the column holds, a transaction that is writing the table may yet commit a value below those now read.
-- step: writers
{{ if eq .Dialect.Name "postgres" }}
SELECT virtualtransaction AS writer FROM pg_locks
WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND relation IN (SELECT to_regclass({{ literal .Table }}) UNION SELECT relid FROM pg_partition_tree(to_regclass({{ literal .Table }})))
{{ else if eq .Dialect.Name "oracle" }}
SELECT DISTINCT l.xidusn || '.' || l.xidslot || '.' || l.xidsqn AS writer
FROM gv$locked_object l JOIN all_objects o ON o.object_id = l.object_id
WHERE '"' || o.owner || '"."' || o.object_name || '"' = {{ literal .Table }}
{{ end }}

-- step: watermark
{{ $column := first .These }}
SELECT max({{ with .Value }}CASE WHEN {{ $column }} <= {{ . }} THEN {{ $column }} END{{ else }}{{ $column }}{{ end }}) AS mark, max({{ $column }}) AS highest
FROM {{ .Table }} s

-- Rows at the watermark are read again. Where the IKM would write them twice, they are remembered and left out.
-- Equal rows are told apart by counting them.
-- step: unseen
SELECT {{ names .Passed }} FROM (
  SELECT s.*, row_number() OVER (PARTITION BY s.km__hash{{ dialect.AnyOrder }}) AS km__copy
  FROM (SELECT s.*, {{ fingerprint "s" .These }} AS km__hash FROM {{ .Table }} s) s
) s
LEFT JOIN (
  SELECT km__hash, count(*) AS km__copies
  FROM (
    SELECT {{ fingerprint "b" .These }} AS km__hash
    FROM (SELECT {{ include "recast" .These }} FROM {{ .Others }} b) b
  ) b
  GROUP BY km__hash
) b ON b.km__hash = s.km__hash
WHERE s.km__copy > coalesce(b.km__copies, 0)

-- step: forget_boundary
DELETE FROM {{ .Table }} WHERE {{ .These | each "CAST({col} AS {type})" | first }} < {{ .Value }}
