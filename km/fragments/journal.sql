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
      AND a.attnum = ANY ((CAST(i.indkey AS int2[]))[0:i.indnkeyatts - 1]) AND (NOT a.attnotnull OR a.attgenerated <> ''
        OR EXISTS (SELECT 1 FROM pg_constraint n WHERE n.conrelid = a.attrelid AND n.contype = 'n' AND NOT n.convalidated AND a.attnum = ANY (n.conkey))))
  ORDER BY i.indisprimary DESC, i.indexrelid LIMIT 1)

-- The columns of .Table, with those of its key marked.
-- fragment: journal_columns
{{ $table := print "to_regclass(" (literal (print .Table)) ")" }}
SELECT a.attname AS name, a.attnum IN (SELECT unnest(columns) FROM {{ include "journal_key" $table }} k) AS key
FROM pg_attribute a
WHERE a.attrelid = {{ $table }} AND a.attnum > 0 AND NOT a.attisdropped

-- What .Table is made of. A new copy is due when a part is gone, or when one arrives that is not `empty`, since:
--   * Rows come and go with a partition unlogged. Only one that was born as a partition, in which case a column's
--     catalog row is as old as its row type's, and that still has its first file, is known to have had no other rows.
--   * ALTER COLUMN ... TYPE ... USING can change every value. It renews both the column's catalog row and the table's
--     file, so a column has two names, and is the same part while it keeps one.
--   * Renaming an enum's label changes every row that has it.
--   * A standby that was promoted, or a backup that was restored, may lack commits that the journal has. Either starts a
--     new timeline, which the end of recovery records before the next checkpoint does.
-- fragment: journal_parts
{{ $table := print "to_regclass(" (literal (print .Table)) ")" }}
SELECT CAST(t.oid AS text) AS part, false AS empty FROM pg_class t WHERE t.oid = {{ $table }}
UNION ALL
SELECT concat_ws('/', c.oid, c.relfilenode, h.xmin), c.relfilenode IN (0, c.oid) AND y.xmin = h.xmin
  AND EXISTS (SELECT 1 FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND a.xmin = y.xmin AND a.cmin = y.cmin)
FROM pg_partition_tree({{ $table }}) p
JOIN pg_class c ON c.oid = p.relid JOIN pg_type y ON y.oid = c.reltype JOIN pg_inherits h ON h.inhrelid = c.oid
WHERE p.level > 0
UNION ALL
SELECT format('column/%1$s/%2$s file/%1$s/%3$s', a.attnum, a.xmin, c.relfilenode), true
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid WHERE c.oid = {{ $table }} AND a.attnum > 0 AND NOT a.attisdropped
UNION ALL
SELECT concat_ws('/', 'label', e.oid, e.xmin), true
FROM pg_attribute a JOIN pg_type y ON y.oid = a.atttypid JOIN pg_enum e ON e.enumtypid IN (y.oid, y.typelem, y.typbasetype)
WHERE a.attrelid = {{ $table }}
UNION ALL
SELECT 'timeline/' || greatest(c.timeline_id, r.min_recovery_end_timeline), false FROM pg_control_checkpoint() c, pg_control_recovery() r

-- Problems with the tables themselves.
-- fragment: journal_problems
SELECT format('%s is not a table', CAST(c.oid AS regclass)) AS problem, 'capture the tables that it reads' AS fix
FROM pg_class c WHERE c.oid IN ({{ include "journal_oids" . }}) AND c.relkind NOT IN ('r', 'p')
UNION ALL
SELECT format('other tables inherit from %s, and their changes would be missed', CAST(c.oid AS regclass)), 'make it a partitioned table, or capture each child'
FROM pg_class c WHERE c.oid IN ({{ include "journal_oids" . }}) AND c.relkind = 'r' AND EXISTS (SELECT 1 FROM pg_inherits WHERE inhparent = c.oid)
UNION ALL
SELECT format('%s is a partition of %s, which gets its changes', CAST(t.relid AS regclass), CAST(t.root AS regclass)), 'take one of the two out of the journal'
FROM {{ include "journal_trees" . }} t WHERE t.relid <> t.root AND t.relid IN ({{ include "journal_oids" . }})
UNION ALL
SELECT 'the server is a standby, on which nothing can be installed', 'connect to its primary' WHERE pg_is_in_recovery()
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
