/* km
description: Describe a database's tables with their primary keys, constraints and comments.
invalid: "{{ if .File }}it describes tables, not files{{ end }}"
*/

-- The driver gives columns, unique and foreign keys and checks, exactly as a run sees them. The steps add the rest.

-- fragment: schemas
{{ range $i, $schema := .Schemas }}{{ if $i }}, {{ end }}{{ literal $schema }}{{ end }}

-- step: default_schema phase=prepare into=default_schema
SELECT current_schema() AS table_schema

-- step: default_schema phase=prepare into=default_schema dialect=mysql
SELECT DATABASE() AS table_schema

-- step: default_schema phase=prepare into=default_schema dialect=oracle
SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') AS table_schema FROM dual

-- step: default_schema phase=prepare into=default_schema dialect=trino
SELECT current_schema AS table_schema

-- A partition's rows are its parent's, so a pattern passes it over.
-- step: tables into=tables dialect=postgres
SELECT n.nspname AS table_schema, c.relname AS table_name, obj_description(c.oid, 'pg_class') AS remarks, c.relispartition AS minor
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname IN ({{ include "schemas" . }})

-- step: tables into=tables dialect=duckdb
SELECT schema_name AS table_schema, table_name, comment AS remarks
FROM (SELECT database_name, schema_name, table_name, comment FROM duckdb_tables()
      UNION ALL
      SELECT database_name, schema_name, view_name, comment FROM duckdb_views())
WHERE database_name = current_database() AND schema_name IN ({{ include "schemas" . }})

-- A view's comment is always the word VIEW.
-- step: tables into=tables dialect=mysql
SELECT table_schema, table_name, table_comment AS remarks
FROM information_schema.tables
WHERE table_type NOT LIKE '%VIEW' AND table_schema IN ({{ include "schemas" . }})

-- step: tables into=tables dialect=oracle
SELECT owner AS table_schema, table_name, comments AS remarks
FROM all_tab_comments
WHERE comments IS NOT NULL AND owner IN ({{ include "schemas" . }})

-- step: tables into=tables dialect=trino
SELECT schema_name AS table_schema, table_name, comment AS remarks
FROM system.metadata.table_comments
WHERE catalog_name = current_catalog AND schema_name IN ({{ include "schemas" . }})

-- step: columns into=columns dialect=postgres
SELECT n.nspname AS table_schema, c.relname AS table_name, a.attname AS column_name, d.description AS remarks
FROM pg_catalog.pg_description d
JOIN pg_catalog.pg_class c ON c.oid = d.objoid AND d.classoid = 'pg_catalog.pg_class'::regclass
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.objsubid
WHERE n.nspname IN ({{ include "schemas" . }})

-- step: columns into=columns dialect=duckdb
SELECT schema_name AS table_schema, table_name, column_name, comment AS remarks
FROM duckdb_columns()
WHERE comment IS NOT NULL AND database_name = current_database() AND schema_name IN ({{ include "schemas" . }})

-- step: columns into=columns dialect=mysql
SELECT table_schema, table_name, column_name, column_comment AS remarks
FROM information_schema.columns
WHERE column_comment <> '' AND table_schema IN ({{ include "schemas" . }})

-- step: columns into=columns dialect=oracle
SELECT owner AS table_schema, table_name, column_name, comments AS remarks
FROM all_col_comments
WHERE comments IS NOT NULL AND owner IN ({{ include "schemas" . }})

-- step: columns into=columns dialect=trino
SELECT table_schem AS table_schema, table_name, column_name, remarks
FROM system.jdbc.columns
WHERE remarks IS NOT NULL AND table_cat = current_catalog AND table_schem IN ({{ include "schemas" . }})

-- information_schema would hide the keys of a table that the user can only read.
-- step: primary_keys into=constraints dialect=postgres
SELECT n.nspname AS table_schema, c.relname AS table_name, k.conname AS constraint_name, 'primary_key' AS kind, a.attname AS column_name
FROM pg_catalog.pg_constraint k
JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (k.conkey)
WHERE k.contype = 'p' AND n.nspname IN ({{ include "schemas" . }})
  AND (c.relkind = 'p' OR NOT EXISTS (SELECT FROM pg_catalog.pg_inherits h WHERE h.inhparent = c.oid))
ORDER BY array_position(k.conkey, a.attnum)

-- step: primary_keys into=constraints dialect=duckdb
SELECT schema_name AS table_schema, table_name, constraint_name, 'primary_key' AS kind, unnest(constraint_column_names) AS column_name
FROM duckdb_constraints()
WHERE constraint_type = 'PRIMARY KEY' AND database_name = current_database() AND schema_name IN ({{ include "schemas" . }})

-- step: primary_keys into=constraints dialect=mysql
SELECT table_schema, table_name, index_name AS constraint_name, 'primary_key' AS kind, column_name
FROM information_schema.statistics
WHERE index_name = 'PRIMARY' AND table_schema IN ({{ include "schemas" . }})
ORDER BY seq_in_index

-- step: primary_keys into=constraints dialect=oracle
SELECT k.owner AS table_schema, k.table_name, k.constraint_name, 'primary_key' AS kind, c.column_name
FROM all_constraints k
JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
WHERE k.constraint_type = 'P' AND k.status = 'ENABLED' AND k.validated = 'VALIDATED' AND k.owner IN ({{ include "schemas" . }})
ORDER BY c.position

-- MariaDB names a check within its table, and MySQL within its schema, where it may also be switched off.
-- step: server into=server dialect=mysql
SELECT VERSION() AS version

-- step: checks into=constraints dialect=mysql
{{ if contains "MariaDB" (first .Results.server).version }}
SELECT constraint_schema AS table_schema, table_name, constraint_name, 'condition' AS kind, check_clause
FROM information_schema.check_constraints
WHERE constraint_schema IN ({{ include "schemas" . }})
{{ else }}
SELECT t.table_schema, t.table_name, t.constraint_name, 'condition' AS kind, c.check_clause
FROM information_schema.table_constraints t
JOIN information_schema.check_constraints c ON c.constraint_schema = t.constraint_schema AND c.constraint_name = t.constraint_name
WHERE t.constraint_type = 'CHECK' AND t.enforced = 'YES' AND t.table_schema IN ({{ include "schemas" . }})
{{ end }}
