-- What `kmrun doctor` asks of a connection. Each statement only reads, and gives one row of problem and fix for each
-- thing that is wrong. One that renders blank has nothing to ask of that database.

-- step: version
{{ if eq .Dialect.Name "oracle" }}
SELECT 'the server is Oracle ' || version || ', and kmrun needs 19c or later' AS problem, 'upgrade the server' AS fix
FROM product_component_version WHERE product LIKE 'Oracle Database%' AND TO_NUMBER(REGEXP_SUBSTR(version, '^[0-9]+')) < 19
{{ end }}

-- step: take_turns
{{ if eq .Dialect.Name "oracle" }}{{ include "doctor_oracle_package" (dict "Name" "DBMS_LOCK" "Use" "through which runs take turns") }}{{ end }}

-- step: see_writers
{{ if eq .Dialect.Name "oracle" }}
SELECT 'user ' || USER || ' cannot read ' || v.name || ', and a watermark has to know which transactions are open' AS problem,
  'GRANT SELECT ON SYS.' || v.name || ' TO "' || USER || '";' AS fix
FROM (SELECT 'GV_$TRANSACTION' AS name FROM DUAL UNION ALL SELECT 'GV_$LOCKED_OBJECT' FROM DUAL) v
WHERE NOT EXISTS (SELECT 1 FROM all_objects o WHERE o.owner = 'SYS' AND o.object_name = v.name)
  AND NOT EXISTS (SELECT 1 FROM session_privs WHERE privilege = 'SELECT ANY DICTIONARY')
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
{{ else if eq .Dialect.Name "oracle" }}
SELECT 'the server is a standby, which cannot be written to' AS problem, 'point the connection at the primary' AS fix
FROM DUAL WHERE SYS_CONTEXT('USERENV', 'DATABASE_ROLE') = 'PHYSICAL STANDBY'
UNION ALL
{{ include "doctor_oracle_package" (dict "Name" "DBMS_CRYPTO" "Use" "through which long values are hashed") }}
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
{{ else if eq .Dialect.Name "oracle" }}
WITH wanted AS (SELECT {{ with .Table.Schema }}{{ include "oracle_name" . }}{{ else }}SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'){{ end }} AS name FROM DUAL),
needed AS (
  {{ range $i, $what := list "CREATE ANY TABLE" "CREATE ANY INDEX" "ALTER ANY TABLE" "DROP ANY TABLE" "SELECT ANY TABLE" "INSERT ANY TABLE" "UPDATE ANY TABLE" "DELETE ANY TABLE" }}
  {{ if $i }}UNION ALL {{ end }}SELECT '{{ $what }}' AS privilege FROM DUAL
  {{ end }})
SELECT 'there is no schema ' || name || ', and on Oracle a schema is a user' AS problem,
  {{ if .Table.Name }}'CREATE USER "' || name || '" NO AUTHENTICATION QUOTA UNLIMITED ON USERS;'
  {{ else }}'set work_schema: ' || LOWER(USER) || ' in kmrun.yaml, or connect as a user named ' || name{{ end }} AS fix
FROM wanted WHERE name NOT IN (SELECT username FROM all_users)
UNION ALL
SELECT 'user ' || USER || ' cannot create tables', 'GRANT CREATE TABLE TO "' || USER || '";'
FROM wanted WHERE name = USER AND NOT EXISTS (SELECT 1 FROM session_privs WHERE privilege IN ('CREATE TABLE', 'CREATE ANY TABLE'))
UNION ALL
SELECT 'user ' || USER || ' has no quota on tablespace ' || u.default_tablespace,
  'ALTER USER "' || USER || '" QUOTA UNLIMITED ON "' || u.default_tablespace || '";'
FROM wanted, user_users u
WHERE name = USER AND NOT EXISTS (SELECT 1 FROM session_privs WHERE privilege = 'UNLIMITED TABLESPACE')
  AND NOT EXISTS (SELECT 1 FROM user_ts_quotas q WHERE q.tablespace_name = u.default_tablespace AND q.max_bytes <> 0)
UNION ALL
SELECT 'user ' || USER || ' cannot make and fill tables in schema ' || name,
  'GRANT ' || LISTAGG(privilege, ', ') WITHIN GROUP (ORDER BY privilege) || ' TO "' || USER || '"; or connect as ' || name
FROM wanted, needed
WHERE name <> USER AND name IN (SELECT username FROM all_users) AND privilege NOT IN (SELECT privilege FROM session_privs)
  {{ with .Table.Name }}AND privilege <> 'DROP ANY TABLE'{{ end }}
GROUP BY name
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
{{ else if eq .Dialect.Name "oracle" }}
SELECT 'user ' || USER || ' lacks ' || lacking || ' on table ' || {{ literal .Table }} AS problem,
  'GRANT ' || lacking || ' ON ' || {{ include "doctor_oracle_quoted" . }} || ' TO "' || USER || '";' AS fix
FROM (SELECT LISTAGG(w.privilege, ', ') WITHIN GROUP (ORDER BY w.place) AS lacking
      FROM (SELECT 1 AS place, 'SELECT' AS privilege FROM DUAL UNION ALL SELECT 2, 'INSERT' FROM DUAL
            UNION ALL SELECT 3, 'UPDATE' FROM DUAL UNION ALL SELECT 4, 'DELETE' FROM DUAL) w
      WHERE NOT {{ include "doctor_oracle_may" (dict "Table" .Table "Privilege" "w.privilege") }})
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
{{ else if eq .Dialect.Name "oracle" }}
SELECT 'user ' || USER || ' cannot read table ' || {{ literal .Table }} AS problem,
  'GRANT SELECT ON ' || {{ include "doctor_oracle_quoted" . }} || ' TO "' || USER || '";' AS fix
FROM DUAL
WHERE NOT {{ include "doctor_oracle_may" (dict "Table" .Table "Privilege" "'SELECT'") }}
  AND NOT {{ include "doctor_oracle_may" (dict "Table" .Table "Privilege" "'READ'") }}
{{ end }}

-- step: missing_table
-- MySQL's and Oracle's catalogs hide a table from a user with no privilege on it.
{{ if eq .Dialect.Name "mysql" }}
SELECT CONCAT('table ', {{ literal .Table }}, ' does not exist, or user ', CURRENT_USER(), ' cannot read it') AS problem,
  {{ include "doctor_mysql_grant" . }} AS fix
{{ else if eq .Dialect.Name "oracle" }}
SELECT 'table ' || {{ literal .Table }} || ' does not exist, or user ' || USER || ' cannot read it' AS problem,
  'GRANT SELECT ON ' || {{ include "doctor_oracle_quoted" . }} || ' TO "' || USER || '";' AS fix
FROM DUAL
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

{{ define "doctor_oracle_quoted" }}{{ literal (print (ternary (print (ident .Table.Schema) ".") "" (ne .Table.Schema "")) (ident .Table.Name)) }}{{ end }}

{{ define "doctor_oracle_package" }}
SELECT 'user ' || USER || ' cannot call {{ .Name }}, {{ .Use }}', 'GRANT EXECUTE ON SYS.{{ .Name }} TO "' || USER || '";'
FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM all_objects WHERE owner = 'SYS' AND object_name = '{{ .Name }}' AND object_type = 'PACKAGE')
{{ end }}

{{ define "doctor_oracle_may" }}
(USER = {{ include "oracle_name" .Table.Schema }}
  OR EXISTS (SELECT 1 FROM session_privs s WHERE s.privilege = {{ .Privilege }} || ' ANY TABLE')
  OR EXISTS (SELECT 1 FROM all_tab_privs g
    WHERE (g.table_schema, g.table_name) IN ({{ include "oracle_table" .Table }}) AND g.privilege = {{ .Privilege }}
      AND (g.grantee IN (USER, 'PUBLIC') OR g.grantee IN (SELECT role FROM session_roles))))
{{ end }}
