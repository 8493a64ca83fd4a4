-- kmrun's own tables, in the work schema of each connection that it writes to. .Own "NAME" names one.

-- step: create_schema
CREATE SCHEMA IF NOT EXISTS {{ ident .Names.Schema }}

-- step: create_state
CREATE TABLE IF NOT EXISTS {{ .Own "state" }} (mapping text NOT NULL, target text NOT NULL, state text NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (target, mapping){{ end }})

-- step: create_files
CREATE TABLE IF NOT EXISTS {{ .Own "files" }} (mapping text NOT NULL, target text NOT NULL, path text NOT NULL,
  size bigint NOT NULL, modified_ns bigint NOT NULL, digest text NOT NULL, run_id text NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (mapping, target, path){{ end }})

-- step: create_runs
CREATE TABLE IF NOT EXISTS {{ .Own "runs" }} (run_id text NOT NULL, mapping text NOT NULL, target text NOT NULL,
  command text NOT NULL, status text NOT NULL, clock timestamptz NOT NULL, started_at timestamptz NOT NULL, duration_ms bigint NOT NULL,
  "read" bigint, inserted bigint, updated bigint, deleted bigint, unchanged bigint, superseded bigint, rejected bigint, error text
  {{- if .Dialect.Indexes }}, PRIMARY KEY (mapping, run_id){{ end }})

-- step: create_rule_results
CREATE TABLE IF NOT EXISTS {{ .Own "rule_results" }} (run_id text NOT NULL, mapping text NOT NULL, position integer NOT NULL,
  rule text NOT NULL, severity text NOT NULL, violations bigint NOT NULL, clock timestamptz NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (mapping, run_id, position){{ end }})

-- step: create_journals
CREATE TABLE IF NOT EXISTS {{ .Own "journals" }} (name text NOT NULL, context text NOT NULL, state text NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (name, context){{ end }})

-- step: create_subscribers
CREATE TABLE IF NOT EXISTS {{ .Own "subscribers" }} (journal_id text NOT NULL, mapping text NOT NULL, target text NOT NULL,
  source_table text NOT NULL, position bigint NOT NULL
  {{- if .Dialect.Indexes }}, PRIMARY KEY (journal_id, mapping, target){{ end }})

-- step: create_format
CREATE TABLE {{ .Own "format" }} AS SELECT {{ .Version }} AS version

-- step: read_format
SELECT version FROM {{ .Own "format" }}

-- step: default_schema
SELECT current_schema() AS name

-- step: schemas
SELECT DISTINCT nspname AS name FROM pg_catalog.pg_namespace
{{ if eq .Dialect.Name "duckdb" }}WHERE oid IN (SELECT oid FROM duckdb_schemas() WHERE database_name = current_database()){{ end }}

-- step: any_row
SELECT 1 AS one FROM {{ .Table }} LIMIT 1

-- step: read_state
SELECT mapping, state FROM {{ .Own "state" }} WHERE target = {{ literal .Target }}

-- step: insert_state
INSERT INTO {{ .Own "state" }} VALUES ({{ literal .Mapping }}, {{ literal .Target }}, {{ literal .State }})

-- step: update_state
UPDATE {{ .Own "state" }} SET state = {{ literal .State }} WHERE {{ include "mine" . }}

-- step: forget_others
DELETE FROM {{ .Own "state" }} WHERE target = {{ literal .Target }} AND mapping <> {{ literal .Mapping }}

-- step: read_files
SELECT path, size, modified_ns, digest FROM {{ .Own "files" }} WHERE {{ include "mine" . }}

-- step: forget_files
DELETE FROM {{ .Own "files" }} WHERE {{ include "mine" . }}
{{ with .Files }}AND path IN ({{ range $i, $f := . }}{{ if $i }}, {{ end }}{{ literal $f.Path }}{{ end }}){{ end }}

-- step: record_files
INSERT INTO {{ .Own "files" }} VALUES
{{ range $i, $f := .Files }}{{ if $i }},{{ end }}
({{ literal $.Mapping }}, {{ literal $.Target }}, {{ literal $f.Path }}, {{ $f.Size }}, {{ $f.Modified }}, {{ literal $f.Digest }}, {{ literal $.RunID }})
{{- end }}

-- step: record_run
{{ with .Run }}
INSERT INTO {{ $.Own "runs" }} VALUES ({{ literal $.RunID }}, {{ literal $.Mapping }}, {{ literal $.Target }}, {{ literal .Command }},
  {{ literal .Status }}, {{ $.Now }}, {{ $.Instant .Started }}, {{ .Duration.Milliseconds }},
  {{ .Read }}, {{ .Inserted }}, {{ .Updated }}, {{ .Deleted }}, {{ .Unchanged }}, {{ .Superseded }}, {{ .Rejected }}, {{ with .Error }}{{ literal . }}{{ else }}NULL{{ end }})
{{ end }}

-- step: record_rules
{{ with .Run.Rules }}
INSERT INTO {{ $.Own "rule_results" }} VALUES
{{ range $i, $r := . }}{{ if $i }},{{ end }}
({{ literal $.RunID }}, {{ literal $.Mapping }}, {{ $i }}, {{ literal $r.Name }}, {{ literal $r.Severity }}, {{ $r.Violations }}, {{ $.Now }})
{{- end }}
{{ end }}

-- step: find_run
SELECT run_id, status FROM {{ .Own "runs" }} WHERE {{ include "mine" . }}
{{ with .RunID }}AND run_id = {{ literal . }}{{ end }}
ORDER BY started_at DESC LIMIT 1

-- step: purge_errors
DELETE FROM {{ .Errors }} WHERE km_rejected_at < {{ .Instant .Before }}

-- step: purge_runs
DELETE FROM {{ .Own "runs" }} WHERE mapping = {{ literal .Mapping }} AND clock < {{ .Instant .Before }}

-- step: purge_rule_results
DELETE FROM {{ .Own "rule_results" }} WHERE mapping = {{ literal .Mapping }} AND clock < {{ .Instant .Before }}

-- step: read_errors
SELECT * FROM {{ .Errors }} WHERE km_run_id = {{ literal .RunID }}

-- step: list_errors
SELECT {{ names .Columns }} FROM {{ .Errors }}
WHERE {{ with .RunID }}km_run_id = {{ literal . }}{{ else }}km_run_id IN {{ include "my_runs" . }}{{ end }}
ORDER BY km_run_id, km__row, km_check
{{ with .Limit }}LIMIT {{ . }}{{ end }}

-- step: list_rule_results
SELECT run_id, rule, severity, violations FROM {{ .Own "rule_results" }}
WHERE mapping = {{ literal .Mapping }} AND {{ with .RunID }}run_id = {{ literal . }}{{ else }}run_id IN {{ include "my_runs" . }}{{ end }}
ORDER BY run_id, position
{{ with .Limit }}LIMIT {{ . }}{{ end }}

-- step: drop_work
DROP {{ .Kind }} IF EXISTS {{ .Table }} CASCADE

-- fragment: mine
mapping = {{ literal .Mapping }} AND target = {{ literal .Target }}

-- Contexts that share a work schema share a mapping's error table.
-- fragment: my_runs
(SELECT run_id FROM {{ .Own "runs" }} WHERE {{ include "mine" . }})
