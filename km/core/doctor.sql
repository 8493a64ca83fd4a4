-- What `kmrun doctor` asks of a connection. Each statement only reads, and gives one row of problem and fix for each
-- thing that is wrong. One that renders blank has nothing to ask of that database.

-- step: version
{{ if eq .Dialect.Name "postgres" }}
SELECT 'the server is PostgreSQL ' || current_setting('server_version') || ', and kmrun needs 15 or later, which has MERGE' AS problem,
  'upgrade the server' AS fix
WHERE current_setting('server_version_num')::integer < 150000
{{ end }}

-- step: writable
{{ if eq .Dialect.Name "postgres" }}
SELECT 'the server is a standby, which cannot be written to' AS problem, 'point the connection at the primary' AS fix
WHERE pg_is_in_recovery()
UNION ALL
SELECT format('the transactions of role %I are read-only', session_user),
  format('ALTER ROLE %I IN DATABASE %I SET default_transaction_read_only = off;', session_user, current_database())
WHERE current_setting('default_transaction_read_only')::boolean
UNION ALL
SELECT format('role %I cannot create temporary objects', current_user),
  format('GRANT TEMPORARY ON DATABASE %I TO %I;', current_database(), current_user)
WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')
{{ end }}

-- step: create_in_schema
{{ if eq .Dialect.Name "postgres" }}
WITH wanted AS (SELECT {{ with .Table.Schema }}{{ literal . }}{{ else }}current_schema(){{ end }}::text AS name),
found AS (
  SELECT n.oid, n.nspname FROM pg_namespace n, wanted
  WHERE n.nspname = name {{ if .Table.Name }}OR lower(n.nspname) = lower(name){{ end }}
  ORDER BY n.nspname = name DESC LIMIT 1)
SELECT format('role %I has no default schema for table %s', current_user, {{ literal .Table.Name }}) AS problem,
  'write the target as SCHEMA.TABLE' AS fix
FROM wanted WHERE name IS NULL
UNION ALL
SELECT format('schema %I does not exist, and role %I cannot create it', name, current_user),
  format('CREATE SCHEMA %I AUTHORIZATION %I;', name, current_user)
FROM wanted WHERE name IS NOT NULL AND NOT EXISTS (SELECT FROM found) AND NOT has_database_privilege(current_database(), 'CREATE')
UNION ALL
SELECT format('role %I cannot create tables in schema %I', current_user, nspname),
  format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', nspname, current_user)
FROM found WHERE NOT (has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE'))
{{ end }}

-- step: use_schema
{{ if eq .Dialect.Name "postgres" }}
SELECT format('role %I cannot use schema %I', current_user, nspname) AS problem,
  format('GRANT USAGE ON SCHEMA %I TO %I;', nspname, current_user) AS fix
FROM pg_namespace WHERE nspname = {{ literal .Table.Schema }} AND NOT has_schema_privilege(oid, 'USAGE')
{{ end }}

-- step: write_table
{{ if eq .Dialect.Name "postgres" }}
SELECT format('role %I lacks %s on table %s', current_user, lacking, name) AS problem,
  format('GRANT %s ON %s TO %I;', lacking, name, current_user) AS fix
FROM ({{ include "doctor_table" . }}) t, LATERAL (
  SELECT string_agg(privilege, ', ' ORDER BY place) AS lacking
  FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) WITH ORDINALITY p (privilege, place)
  WHERE NOT has_table_privilege(t.oid, privilege)) l
WHERE lacking IS NOT NULL
{{ end }}

-- step: write_own_tables
{{ if eq .Dialect.Name "postgres" }}
SELECT format('role %I cannot write kmrun''s own tables in schema %I', current_user, n.nspname) AS problem,
  format('GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %I TO %I;', n.nspname, current_user) AS fix
FROM pg_namespace n
WHERE n.nspname = {{ literal .Table.Schema }} AND EXISTS (
  SELECT FROM pg_class c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
  WHERE c.relnamespace = n.oid AND c.relname IN ('state', 'files', 'runs', 'rule_results') AND NOT has_table_privilege(c.oid, privilege))
{{ end }}

-- step: read_table
-- One column is enough, since a run reads only those that it needs.
{{ if eq .Dialect.Name "postgres" }}
SELECT format('role %I cannot read table %s', current_user, name) AS problem, format('GRANT SELECT ON %s TO %I;', name, current_user) AS fix
FROM ({{ include "doctor_table" . }}) t WHERE NOT has_any_column_privilege(oid, 'SELECT')
{{ else if eq .Dialect.Name "mysql" }}
SELECT CONCAT('user ', CURRENT_USER(), ' cannot read table ', {{ literal .Table }}) AS problem, {{ include "doctor_mysql_grant" . }} AS fix
FROM DUAL WHERE NOT EXISTS (
  SELECT 1 FROM information_schema.columns
  WHERE table_schema = {{ literal .Table.Schema }} AND table_name = {{ literal .Table.Name }} AND privileges LIKE '%select%')
{{ end }}

-- step: missing_table
-- MySQL's catalog hides a table from a user with no privilege on it.
{{ if eq .Dialect.Name "mysql" }}
SELECT CONCAT('table ', {{ literal .Table }}, ' does not exist, or user ', CURRENT_USER(), ' cannot read it') AS problem,
  {{ include "doctor_mysql_grant" . }} AS fix
{{ else }}
SELECT {{ literal (print "table " .Table " does not exist") }} AS problem, {{ literal (print "create it, or correct its name at " .Place) }} AS fix
{{ end }}

{{ define "doctor_table" }}
SELECT c.oid, format('%I.%I', n.nspname, c.relname) AS name FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = {{ literal .Table.Schema }} AND c.relname = {{ literal .Table.Name }}
{{ end }}

{{ define "doctor_mysql_grant" }}
CONCAT('GRANT SELECT ON ', {{ with .Table.Schema }}{{ literal (ident .) }}{{ else }}'`', DATABASE(), '`'{{ end }}, '.', {{ literal (ident .Table.Name) }},
  ' TO ', QUOTE(LEFT(CURRENT_USER(), CHAR_LENGTH(CURRENT_USER()) - CHAR_LENGTH(SUBSTRING_INDEX(CURRENT_USER(), '@', -1)) - 1)),
  '@', QUOTE(SUBSTRING_INDEX(CURRENT_USER(), '@', -1)), ';')
{{ end }}
