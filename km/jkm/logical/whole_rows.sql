-- Part of JKM logical: gives REPLICA IDENTITY FULL to the tables that need it, and takes it back.

-- An update leaves a long value that it did not change out of the log, unless the table logs whole old rows. A table
-- whose key is not its primary key has to log them too.
-- fragment: need_whole_rows
SELECT relid FROM (
  SELECT t.relid, bool_or(c.reltoastrelid <> 0 OR c.relreplident <> 'd' OR NOT k.indisprimary) OVER (PARTITION BY t.root) AS needs
  FROM {{ include "journal_trees" . }} t JOIN pg_class c ON c.oid = t.relid CROSS JOIN LATERAL {{ include "journal_key" "t.root" }} k
) t WHERE needs

-- fragment: virtual_columns
SELECT format('%s has to log whole rows, and with its virtual column %I PostgreSQL would then refuse its updates and deletes', CAST(attrelid AS regclass), attname) AS problem,
  'make the column STORED, or use JKM trigger' AS fix
FROM pg_attribute WHERE attgenerated = 'v' AND NOT attisdropped AND attrelid IN ({{ include "need_whole_rows" . }})

-- step: no_virtual_columns action=verify assert
SELECT problem || '; stop the journal, and ' || fix FROM ({{ include "virtual_columns" . }}) p

-- Each capture looks again, for new columns and partitions.
-- step: narrow action=install,verify into=narrow
SELECT CAST(c.oid AS regclass) AS name, c.oid, CASE c.relreplident WHEN 'd' THEN 'DEFAULT' WHEN 'n' THEN 'NOTHING'
  ELSE coalesce((SELECT 'USING INDEX ' || quote_ident(x.relname) FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid WHERE i.indrelid = c.oid AND i.indisreplident), 'NOTHING')
  END AS identity
FROM pg_class c WHERE c.oid IN ({{ include "need_whole_rows" . }}) AND c.relreplident <> 'f'

-- step: widen action=install,verify each=narrow
DO {{ include "log_whole_rows" . | literal }}

-- The publication's comment is a JSON map of the identities that the tables had, by oid.
-- fragment: log_whole_rows
BEGIN
  {{ include "patience" . }}
  ALTER TABLE {{ .Row.name }} REPLICA IDENTITY FULL;
  EXECUTE format('COMMENT ON PUBLICATION %I IS %L', {{ literal .ID }},
    (SELECT CAST(coalesce(obj_description(oid, 'pg_publication'), '{}') AS jsonb) FROM pg_publication WHERE pubname = {{ literal .ID }})
    || jsonb_build_object({{ literal .Row.oid }}, {{ literal .Row.identity }}));
END

-- step: widened action=install,verify each=narrow note
SELECT {{ literal (print "set REPLICA IDENTITY FULL on " .Row.name ", so that the log has whole rows; `journal stop` restores it") }}

-- Gives back their identity to the tables that the journal no longer has. If another journal has such a table, it
-- takes over the duty.
-- fragment: restore_identities
DECLARE
  notes jsonb := (SELECT CAST(obj_description(oid, 'pg_publication') AS jsonb) FROM pg_publication WHERE pubname = {{ literal .ID }});
  note record;
  heir record;
BEGIN
  {{ include "patience" . }}
  {{ if eq .Action "uninstall" }}DROP PUBLICATION IF EXISTS {{ ident .ID }};{{ end }}
  FOR note IN SELECT c.oid, n.key, n.value FROM jsonb_each_text(notes) n JOIN pg_class c ON c.oid = CAST(n.key AS oid) LOOP
    SELECT p.pubname, CAST(coalesce(obj_description(p.oid, 'pg_publication'), '{}') AS jsonb) AS notes INTO heir
    FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    WHERE p.pubname LIKE 'kmrun\_%' AND (r.prrelid = note.oid OR r.prrelid IN (SELECT relid FROM pg_partition_ancestors(note.oid)))
    ORDER BY p.pubname = {{ literal .ID }} DESC LIMIT 1;
    IF NOT FOUND THEN
      EXECUTE format('ALTER TABLE %s REPLICA IDENTITY %s', CAST(note.oid AS regclass), CASE
        WHEN note.value = 'NOTHING' THEN 'NOTHING'
        ELSE coalesce((SELECT 'USING INDEX ' || quote_ident(x.relname) FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
          WHERE i.indrelid = note.oid AND 'USING INDEX ' || quote_ident(x.relname) = note.value), 'DEFAULT') END);
    ELSIF heir.pubname <> {{ literal .ID }} THEN
      EXECUTE format('COMMENT ON PUBLICATION %I IS %L', heir.pubname, heir.notes || jsonb_build_object(note.key, note.value));
    ELSE
      CONTINUE;
    END IF;
    notes := notes - note.key;
  END LOOP;
  {{ if ne .Action "uninstall" }}EXECUTE format('COMMENT ON PUBLICATION %I IS %L', {{ literal .ID }}, notes);{{ end }}
END
