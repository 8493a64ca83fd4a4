/* km
description: Describe tables, and also take a column X_id for a reference to the column id of a table X.
extends: sql
*/

-- A step's result adds facts to the models. An RKM for files extends file instead.

-- step: by_name into=constraints dialect=postgres,duckdb,mysql,trino
SELECT c.table_schema, c.table_name, concat(c.table_name, '_', c.column_name) AS constraint_name, 'references' AS kind,
  c.column_name, p.table_name AS parent_table, p.column_name AS parent_column
FROM information_schema.columns c
JOIN information_schema.columns p ON p.table_schema = c.table_schema AND p.column_name = 'id' AND c.column_name = concat(p.table_name, '_id')
WHERE c.table_schema IN ({{ include "schemas" . }})
