-- Pieces that the JKMs for PostgreSQL share.

-- The journal's tables, as a list of oids.
-- fragment: journal_oids
{{ range $i, $t := .Tables }}{{ if $i }}, {{ end }}to_regclass({{ literal (print $t) }}){{ end }}

-- The journal's tables and their partitions: each one's oid as relid, and its table's as root.
-- fragment: journal_trees
(SELECT c.oid AS root, coalesce(p.relid, c.oid) AS relid
  FROM pg_class c LEFT JOIN LATERAL pg_partition_tree(c.oid) p ON true
  WHERE c.oid IN ({{ include "journal_oids" . }}))

-- The index that identifies the rows of the table whose oid is given: its primary key, or else a unique index that is
-- as good. A deferrable one is not, since two rows can share a key in the middle of a transaction.
-- fragment: journal_key
(SELECT i.indisprimary, (CAST(i.indkey AS int2[]))[0:i.indnkeyatts - 1] AS columns
  FROM pg_index i
  WHERE i.indrelid = {{ . }} AND i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL
    AND NOT EXISTS (SELECT 1 FROM pg_attribute a WHERE a.attrelid = i.indrelid
      AND a.attnum = ANY ((CAST(i.indkey AS int2[]))[0:i.indnkeyatts - 1]) AND (NOT a.attnotnull OR a.attgenerated <> ''))
  ORDER BY i.indisprimary DESC, i.indexrelid LIMIT 1)

-- The columns of .Table, with those of its key marked.
-- fragment: journal_columns
SELECT a.attname AS name, coalesce(a.attnum = ANY (k.columns), false) AS key
FROM pg_attribute a LEFT JOIN LATERAL {{ include "journal_key" "a.attrelid" }} k ON true
WHERE a.attrelid = to_regclass({{ literal (print .Table) }}) AND a.attnum > 0 AND NOT a.attisdropped

-- What .Table is made of. Rows come and go with a partition without any change being logged, so a new copy is due when
-- a part is gone or has been emptied, or when one arrives that was not born as an empty partition.
-- fragment: journal_parts
SELECT CAST(t.oid AS text) AS part, false AS empty FROM pg_class t WHERE t.oid = to_regclass({{ literal (print .Table) }})
UNION ALL
SELECT c.oid || '/' || c.relfilenode, y.xmin = h.xmin
FROM pg_partition_tree(to_regclass({{ literal (print .Table) }})) p
JOIN pg_class c ON c.oid = p.relid JOIN pg_type y ON y.oid = c.reltype JOIN pg_inherits h ON h.inhrelid = c.oid
WHERE p.isleaf AND p.level > 0

-- Problems with the tables themselves.
-- fragment: journal_problems
SELECT format('%s is not a table', CAST(c.oid AS regclass)) AS problem, 'capture the tables that it reads' AS fix
FROM pg_class c WHERE c.oid IN ({{ include "journal_oids" . }}) AND c.relkind NOT IN ('r', 'p')
UNION ALL
SELECT format('other tables inherit from %s, and their changes would be missed', CAST(c.oid AS regclass)), 'make it a partitioned table, or capture each child'
FROM pg_class c WHERE c.oid IN ({{ include "journal_oids" . }}) AND c.relkind = 'r' AND EXISTS (SELECT 1 FROM pg_inherits WHERE inhparent = c.oid)
UNION ALL
SELECT format('%s does not own %s', current_user, CAST(c.oid AS regclass)), format('GRANT %I TO %I;', pg_get_userbyid(c.relowner), current_user)
FROM pg_class c WHERE c.oid IN ({{ include "journal_oids" . }}) AND NOT pg_has_role(c.relowner, 'USAGE')
UNION ALL
SELECT format('%s cannot create in database %s', current_user, current_database()), format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user)
WHERE NOT has_database_privilege(current_database(), 'CREATE')

-- Holds for a change whose transaction the copy's snapshot, .Mark, saw as committed.
-- fragment: journal_in_snapshot
{{ $parts := splitList ":" .Mark }}
km_xid < {{ int64 (index $parts 1) }}{{ range compact (splitList "," (index $parts 2)) }} AND km_xid <> {{ int64 . }}{{ end }}

-- Inside a block: wait only so long for a table's lock, since the source's own statements queue behind the request.
-- fragment: patience
PERFORM set_config('lock_timeout', {{ literal .Options.lock_timeout }}, true);
