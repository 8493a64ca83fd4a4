-- kmrun's own tables, in the work schema of each connection that it writes to. .Own "NAME" names one.

-- step: create_schema
{{ include "create_schema" (ident .Names.Schema) }}

-- step: create_state
{{ $name := include "name_type" . }}
CREATE TABLE {{ .Own "state" }} (mapping {{ $name }} NOT NULL, target {{ $name }} NOT NULL, state {{ include "long_type" . }} NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (target, mapping){{ end }})

-- step: create_files
{{ $name := include "name_type" . }}{{ $number := type "bigint" }}
CREATE TABLE {{ .Own "files" }} (mapping {{ $name }} NOT NULL, target {{ $name }} NOT NULL, path {{ $name }} NOT NULL,
  bytes {{ $number }} NOT NULL, modified_ns {{ $number }} NOT NULL, digest {{ $name }} NOT NULL, run_id {{ $name }} NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (mapping, target, path){{ end }})

-- step: create_runs
{{ $name := include "name_type" . }}{{ $number := type "bigint" }}{{ $time := type "timestamptz" }}{{ $long := include "long_type" . }}
CREATE TABLE {{ .Own "runs" }} (run_id {{ $name }} NOT NULL, mapping {{ $name }} NOT NULL, target {{ $name }} NOT NULL,
  command {{ $name }} NOT NULL, status {{ $name }} NOT NULL, clock {{ $time }} NOT NULL, started_at {{ $time }} NOT NULL, duration_ms {{ $number }} NOT NULL,
  {{ range list (ident "read") "inserted" "updated" "deleted" "unchanged" "superseded" "rejected" }}{{ . }} {{ $number }}, {{ end }}error {{ $long }}, steps {{ $long }}, request {{ $long }}
  {{- if .Dialect.Indexes }}, PRIMARY KEY (mapping, run_id){{ end }})

-- step: create_rule_results
{{ $name := include "name_type" . }}
CREATE TABLE {{ .Own "rule_results" }} (run_id {{ $name }} NOT NULL, mapping {{ $name }} NOT NULL, position {{ type "integer" }} NOT NULL,
  rule {{ $name }} NOT NULL, severity {{ $name }} NOT NULL, violations {{ type "bigint" }} NOT NULL, clock {{ type "timestamptz" }} NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (mapping, run_id, position){{ end }})

-- step: create_journals
{{ $name := include "name_type" . }}
CREATE TABLE {{ .Own "journals" }} (name {{ $name }} NOT NULL, context {{ $name }} NOT NULL, state {{ include "long_type" . }} NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (name, context){{ end }})

-- step: create_subscribers
{{ $name := include "name_type" . }}
CREATE TABLE {{ .Own "subscribers" }} (journal_id {{ $name }} NOT NULL, mapping {{ $name }} NOT NULL, target {{ $name }} NOT NULL,
  source_table {{ $name }} NOT NULL, position {{ type "bigint" }} NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (journal_id, mapping, target){{ end }})

-- On a lake it is the only one of these tables, and holds the ID under which the state connection knows the lake.
-- step: create_format
CREATE TABLE {{ .Own "format" }} AS SELECT {{ .Version }} AS version{{ if not .Dialect.Transactions }}, {{ literal .Target }} AS lake{{ end }}{{ .Dialect.NoTable }}

-- step: read_format
SELECT * FROM {{ .Own "format" }}

-- step: default_schema
{{ if eq .Dialect.Name "oracle" }}SELECT sys_context('USERENV', 'CURRENT_SCHEMA') AS name FROM DUAL{{ else }}SELECT current_schema{{ if ne .Dialect.Name "trino" }}(){{ end }} AS name{{ end }}

-- step: schemas
{{ if eq .Dialect.Name "oracle" }}SELECT username AS name FROM all_users
{{ else if eq .Dialect.Name "trino" }}SELECT schema_name AS name FROM information_schema.schemata
{{ else if eq .Dialect.Name "duckdb" }}SELECT schema_name AS name FROM duckdb_schemas() WHERE database_name = current_database()
{{ else }}SELECT nspname AS name FROM pg_catalog.pg_namespace{{ end }}

-- A dry run keeps all its locks, so through a second name for one database it could wait for itself.
-- step: bound_waits
{{ if eq .Dialect.Name "postgres" }}SET LOCAL lock_timeout = '1min'{{ end }}

-- To a transaction that began before a TRUNCATE, a rewrite or a swap of names committed, the table looks empty. These
-- are the tables that it has read whose storage is not the one that its snapshot of the catalog has.
-- step: rewritten
{{ if eq .Dialect.Name "postgres" }}
SELECT relation::regclass::text AS name FROM pg_lock_status() l
WHERE pid = pg_backend_pid() AND mode = 'AccessShareLock' AND relation >= 16384
  AND CASE WHEN pid = pg_backend_pid() AND pg_relation_filenode(relation) <> coalesce((SELECT relfilenode FROM pg_class WHERE oid = relation), 0)
    THEN pg_get_indexdef(relation) IS NULL END
{{ end }}

-- step: any_row
SELECT 1 AS one FROM {{ .Table }} FETCH FIRST 1 ROWS ONLY

-- step: count_rows
SELECT count(*) AS total FROM {{ .Table }}

-- step: read_state
SELECT mapping, state FROM {{ .Own "state" }} WHERE target = {{ literal .Target }}

-- step: read_target_states
SELECT mapping, target, state FROM {{ .Own "state" }} WHERE target IN ({{ .AmongList }})

-- The other targets of this mapping, or of one whose state holds the text .State.
-- step: other_targets
SELECT mapping, target FROM {{ .Own "state" }}
WHERE target <> {{ literal .Target }} AND (mapping = {{ literal .Mapping }} OR state LIKE {{ literal (print "%" .State "%") }})

-- step: read_states
SELECT mapping, target, state FROM {{ .Own "state" }} WHERE mapping IN ({{ .AmongList }})

-- A server may keep its ID from a login, and a refusal would end a dry run's transaction.
-- step: may_identify_database
{{ if eq .Dialect.Name "postgres" }}
SELECT 1 AS one WHERE has_function_privilege(to_regprocedure('pg_control_system()'), 'execute')
{{ end }}

-- What a database is, by whichever address it is reached. A standby has the same IDs as its primary.
-- step: identify_database
SELECT system_identifier || '/' || d.oid AS id FROM pg_control_system(), pg_database d WHERE d.datname = current_database()

-- step: identify
{{ if eq .Dialect.Name "postgres" }}SELECT to_regclass({{ literal .Table }})::oid::text AS target, to_regclass({{ literal (.Own "state") }})::oid::text AS state{{ end }}

-- step: insert_state
INSERT INTO {{ .Own "state" }} VALUES ({{ literal .Mapping }}, {{ literal .Target }}, {{ literal .State }})

-- step: update_state
UPDATE {{ .Own "state" }} SET state = {{ literal .State }} WHERE {{ include "mine" . }}

-- step: delete_state
DELETE FROM {{ .Own "state" }} WHERE {{ include "mine" . }}

-- step: forget_others
DELETE FROM {{ .Own "state" }} WHERE target = {{ literal .Target }} AND mapping <> {{ literal .Mapping }}

-- step: rename_state
UPDATE {{ .Own "state" }} SET mapping = {{ literal .Mapping }} WHERE mapping = {{ literal .Former }} AND target = {{ literal .Target }}

-- step: rename_files
UPDATE {{ .Own "files" }} SET mapping = {{ literal .Mapping }} WHERE mapping = {{ literal .Former }} AND target = {{ literal .Target }}

-- step: read_files
SELECT path, bytes, modified_ns, digest, run_id FROM {{ .Own "files" }} WHERE {{ include "mine" . }}

-- step: forget_files
DELETE FROM {{ .Own "files" }} WHERE {{ include "mine" . }}
{{ with .Files }}AND path IN ({{ range $i, $f := . }}{{ if $i }}, {{ end }}{{ literal $f.Path }}{{ end }}){{ end }}

-- step: record_files
{{ $rows := list }}
{{ range .Files }}{{ $rows = append $rows (list (literal $.Mapping) (literal $.Target) (literal .Path) .Size .Modified (literal .Digest) (literal .RunID)) }}{{ end }}
INSERT INTO {{ .Own "files" }} {{ include "rows" $rows }}

-- step: unrecord_run
{{ if .Run.Replaces }}DELETE FROM {{ .Own "runs" }} WHERE mapping = {{ literal .Mapping }} AND run_id = {{ literal .RunID }}{{ end }}

-- step: unrecord_rules
{{ if and .Run.Replaces .Run.Rules }}DELETE FROM {{ .Own "rule_results" }} WHERE mapping = {{ literal .Mapping }} AND run_id = {{ literal .RunID }}{{ end }}

-- step: record_run
{{ with .Run }}
INSERT INTO {{ $.Own "runs" }} VALUES ({{ literal $.RunID }}, {{ literal $.Mapping }}, {{ literal $.Target }}, {{ literal .Command }},
  {{ literal .Status }}, {{ $.Now }}, {{ $.Instant .Started }}, {{ .Duration.Milliseconds }},
  {{ .Read }}, {{ .Inserted }}, {{ .Updated }}, {{ .Deleted }}, {{ .Unchanged }}, {{ .Superseded }}, {{ .Rejected }}, {{ with .Error }}{{ literal . }}{{ else }}NULL{{ end }},
  {{ with .StepsJSON }}{{ literal . }}{{ else }}NULL{{ end }}, {{ with .Request }}{{ literal . }}{{ else }}NULL{{ end }})
{{ end }}

-- step: finish_run
UPDATE {{ .Own "runs" }} SET status = {{ literal .Run.Status }}, error = {{ with .Run.Error }}{{ literal . }}{{ else }}NULL{{ end }}
WHERE run_id = {{ literal .RunID }} AND mapping = {{ literal .Mapping }}

-- step: record_rules
{{ with .Run.Rules }}
{{ $rows := list }}
{{ range $i, $r := . }}{{ $rows = append $rows (list (literal $.RunID) (literal $.Mapping) $i (literal .Name) (literal .Severity) .Violations $.Now) }}{{ end }}
INSERT INTO {{ $.Own "rule_results" }} {{ include "rows" $rows }}
{{ end }}

-- step: find_run
SELECT run_id, command, status FROM {{ .Own "runs" }} WHERE {{ include "mine" . }}
{{ with .RunID }}AND run_id = {{ literal . }}{{ end }}
ORDER BY started_at DESC FETCH FIRST 1 ROWS ONLY

-- The mappings of the latest .Limit runs, or of the run .RunID with their steps.
-- step: list_runs
SELECT run_id, mapping, target, command, status, clock, started_at, duration_ms,
  {{ ident "read" }}, inserted, updated, deleted, unchanged, superseded, rejected, error, request{{ if .RunID }}, steps{{ end }}
FROM {{ .Own "runs" }}
{{ $chosen := "1 = 1" }}{{ with .Mapping }}{{ $chosen = print "mapping = " (literal .) }}{{ end }}
WHERE {{ $chosen }} AND {{ with .RunID }}run_id = {{ literal . }}{{ else }}run_id IN (
  SELECT run_id FROM {{ .Own "runs" }} WHERE {{ $chosen }} GROUP BY run_id ORDER BY run_id DESC FETCH FIRST {{ .Limit }} ROWS ONLY){{ end }}

-- A run's age is told by its ID, which starts with the real time. Its clock may have been set to any day.
-- step: purge_errors
DELETE FROM {{ .Errors }} WHERE km_run_id < {{ literal .Before }}{{ if .Waiting }} AND NOT {{ include "waits" . }}{{ end }}

-- step: purge_runs
DELETE FROM {{ .Own "runs" }} WHERE mapping = {{ literal .Mapping }} AND run_id < {{ literal .Before }}

-- step: purge_rule_results
DELETE FROM {{ .Own "rule_results" }} WHERE mapping = {{ literal .Mapping }} AND run_id < {{ literal .Before }}

-- step: read_errors
SELECT * FROM {{ .Errors }} WHERE km_run_id = {{ literal .RunID }} AND coalesce(km__row, 0) >= 0

-- step: run_errors
{{ include "chosen_errors" . }}

-- step: list_errors
SELECT {{ names .Columns }} FROM ({{ include "chosen_errors" . }}) e
ORDER BY km_run_id, abs(km__row), km_check
{{ with .Limit }}FETCH FIRST {{ . }} ROWS ONLY{{ end }}

-- A lake's error table is on another connection than the runs.
-- step: runs_with_violations
SELECT DISTINCT run_id FROM {{ .Own "rule_results" }} WHERE mapping = {{ literal .Mapping }} AND violations > 0 AND run_id IN {{ include "my_runs" . }}

-- step: list_rule_results
SELECT run_id, rule, severity, violations FROM {{ .Own "rule_results" }}
WHERE mapping = {{ literal .Mapping }} AND {{ with .RunID }}run_id = {{ literal . }}{{ else }}run_id IN {{ include "my_runs" . }}{{ end }}
ORDER BY run_id, position
{{ with .Limit }}FETCH FIRST {{ . }} ROWS ONLY{{ end }}

-- step: drop_work
{{ if eq .Dialect.Name "oracle" }}DROP {{ .Kind }} {{ .Table }}{{ if eq .Kind "TABLE" }} PURGE{{ end }}
{{ else }}DROP {{ .Kind }} IF EXISTS {{ .Table }}{{ if eq .Dialect.Name "postgres" }} CASCADE{{ end }}{{ end }}

-- Three of these fit one of Oracle's index keys.
-- fragment: name_type
{{ if eq .Dialect.Name "oracle" }}VARCHAR2(2000 BYTE){{ else }}{{ type "text" }}{{ end }}

-- fragment: long_type
{{ if eq .Dialect.Name "oracle" }}CLOB{{ else }}{{ type "text" }}{{ end }}

-- fragment: mine
mapping = {{ literal .Mapping }} AND target = {{ literal .Target }}

-- The rejects of the run .RunID or of all runs. A row that still waits was logged only by the run that first rejected it.
-- fragment: chosen_errors
SELECT * FROM {{ .Errors }}
WHERE {{ with .RunID }}km_run_id = {{ literal . }}{{ else }}km_run_id IN
  {{- if .Dialect.Transactions }} {{ include "my_runs" . }}{{ else }} ({{ range .RunIDs }}{{ literal . }}, {{ end }}NULL){{ end }}{{ end }}
{{ if .Waiting }}
  AND NOT {{ include "waits" . }}
UNION ALL SELECT * FROM {{ .Errors }} WHERE {{ include "waits" . }}
{{ end }}

-- fragment: waits
EXISTS (SELECT 1 FROM (SELECT km__run, km__logged FROM {{ .Waiting }}) w WHERE w.km__run = km_run_id AND w.km__logged = km__row)

-- Contexts that share a work schema share a mapping's error table.
-- fragment: my_runs
(SELECT run_id FROM {{ .Own "runs" }} WHERE {{ include "mine" . }})
