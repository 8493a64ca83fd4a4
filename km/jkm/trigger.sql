/* km
description: Capture changes with triggers that write them to a log table. PostgreSQL needs no special setting for it.
options:
  lock_timeout: {type: string, default: 30s, help: How long to wait for a table whose triggers have to change}
included: '{{ include "journal_in_snapshot" . }}'
invalid: '{{ if ne .Dialect.Name "postgres" }}the source has to be PostgreSQL{{ end }}'
*/

-- The journal's position is a snapshot. What it did not see is still to be read, so a transaction that commits late
-- is not skipped, however early it wrote.

-- step: prerequisites action=check
{{ include "misordered_partitions" . }}
UNION ALL
{{ include "journal_problems" . }}

-- step: columns action=describe each=table into=columns
{{ include "journal_columns" . }}

-- Switching a trigger off and on gives its catalog row a new xmin, and so the subscribers a new copy.
-- step: parts action=describe each=table into=parts
{{ include "journal_parts" . }}
UNION ALL
SELECT 'trigger/' || g.oid || '/' || CAST(g.xmin AS text), g.tgparentid <> 0
FROM pg_trigger g
WHERE g.tgfoid = to_regproc({{ literal (print (ident .ID) ".capture") }}) AND g.tgrelid IN (
  SELECT to_regclass({{ literal (print .Table) }}) UNION SELECT relid FROM pg_partition_tree(to_regclass({{ literal (print .Table) }})))

-- step: schema action=install
CREATE SCHEMA IF NOT EXISTS {{ ident .ID }}

-- A row is kept in its table's own text form, which holds every type exactly, and lets the table change shape
-- without the trigger failing.
-- step: log action=install
CREATE TABLE IF NOT EXISTS {{ ident .ID }}.log (
  id bigint GENERATED ALWAYS AS IDENTITY, xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  logged_at timestamptz NOT NULL DEFAULT clock_timestamp(), source text NOT NULL, operation text NOT NULL, image text)

-- step: acknowledged action=install
CREATE TABLE IF NOT EXISTS {{ ident .ID }}.acknowledged AS SELECT pg_current_snapshot() AS position

-- It runs as its owner, so the source's users need no privilege on the log.
-- step: function action=install
CREATE OR REPLACE FUNCTION {{ ident .ID }}.capture() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET extra_float_digits = 3
AS {{ include "capture" . | literal }}

-- step: private action=install
REVOKE ALL ON FUNCTION {{ ident .ID }}.capture() FROM PUBLIC

-- step: triggers action=install each=table
DO {{ include "create_triggers" . | literal }}

-- step: leaving action=install,uninstall into=leaving
SELECT DISTINCT tgrelid AS oid FROM pg_trigger WHERE tgfoid = to_regproc({{ literal (print (ident .ID) ".capture") }}) AND tgparentid = 0
{{ if eq .Action "install" }}AND tgrelid NOT IN ({{ include "journal_oids" . }}){{ end }}

-- One table to a transaction, since locking several could deadlock with the source's own writers.
-- step: release action=install,uninstall each=leaving
DO {{ include "drop_triggers" . | literal }}

-- step: flush_install action=install
{{ include "flush" . }}

-- step: start action=install into=position
SELECT position FROM {{ ident .ID }}.acknowledged

-- step: triggers_are_on action=verify assert
SELECT format('the triggers on %s are gone or switched off', CAST(t.relid AS regclass))
FROM {{ include "journal_trees" . }} t
WHERE (SELECT count(*) FROM pg_trigger g
  WHERE g.tgrelid = t.relid AND g.tgfoid = to_regproc({{ literal (print (ident .ID) ".capture") }}) AND g.tgenabled = 'A')
  < CASE WHEN t.relid = t.root THEN 4 ELSE 3 END
UNION ALL
SELECT problem FROM ({{ include "misordered_partitions" . }}) p

-- step: log_is_whole action=verify assert
SELECT 'the log table is not at the journal''s position; the source or the store has been restored from a backup'
FROM {{ ident .ID }}.acknowledged
WHERE pg_snapshot_xmax({{ include "position" . }}) NOT BETWEEN pg_snapshot_xmax(position) AND pg_snapshot_xmax(pg_current_snapshot())

-- The lock comes before the snapshot, since rewriting a table hides its rows from older snapshots.
-- step: hold action=snapshot
LOCK TABLE {{ join ", " .Tables }} IN ACCESS SHARE MODE

-- step: every_row action=snapshot
SET LOCAL row_security = off

-- step: mark action=snapshot into=mark
SELECT pg_current_snapshot() AS mark, clock_timestamp() AS taken_at

-- step: copy action=snapshot each=table pipe=journal
SELECT {{ names .Table.Columns }} FROM {{ .Table }}

-- step: bounds action=read into=position
SELECT pg_current_snapshot() AS position, min(id) AS lowest, max(id) AS highest FROM {{ include "unread" . }} l

-- Transactions are ordered by their last change. Of two that wrote one row, the second could write only after the first
-- had committed, so that is also their commit order. A row from before a column was added lacks the last fields.
-- step: changes action=read each=table pipe=journal
SELECT {{ .Table.Columns | each "(l.image).{col}" | join ", " }},
  l.operation AS km_operation, x.last AS km_position, l.id AS km_sequence, x.logged_at AS km_committed_at, CAST(CAST(l.xid AS text) AS bigint) AS km_xid
FROM (
  SELECT id, xid, operation, CAST(
    {{ if .Table.Grew }}left(image, -1) || repeat(',', {{ sub (len .Table.Columns) 1 }} - length(regexp_replace(image, '"[^"]*"|[^,"]+', '', 'g'))) || ')'{{ else }}image{{ end }}
    AS {{ .Table }}) AS image
  FROM {{ include "unread" . }} l WHERE source = {{ literal .Table.ID }}
  OFFSET 0
) l
JOIN (SELECT xid, max(id) AS last, max(logged_at) AS logged_at FROM {{ include "unread" . }} l GROUP BY xid) x ON x.xid = l.xid

-- With synchronous_commit off, a commit can be seen before it is durable. The store must not keep what a crash takes back.
-- step: flush action=read phase=publish
{{ include "flush" . }}

-- step: forget action=acknowledge
WITH noted AS (UPDATE {{ ident .ID }}.acknowledged SET position = {{ include "position" . }})
DELETE FROM {{ ident .ID }}.log WHERE pg_visible_in_snapshot(xid, {{ include "position" . }})

-- step: retained action=status into=status
SELECT pg_total_relation_size(to_regclass({{ literal (print (ident .ID) ".log") }})) AS retained_bytes

-- step: drop action=uninstall
DO {{ print "BEGIN " (include "patience" .) " DROP SCHEMA IF EXISTS " (ident .ID) " CASCADE; END" | literal }}

-- fragment: position
CAST({{ literal .Position }} AS pg_snapshot)

-- fragment: unread
(SELECT * FROM {{ ident .ID }}.log WHERE NOT pg_visible_in_snapshot(xid, {{ include "position" . }}))

-- fragment: misordered_partitions
SELECT format('the columns of partition %s are not in the order of its table''s', CAST(t.relid AS regclass)) AS problem,
  'make the partition anew with CREATE TABLE ... PARTITION OF, or use JKM logical' AS fix
FROM {{ include "journal_trees" . }} t
WHERE ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = t.relid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
   <> ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = t.root AND attnum > 0 AND NOT attisdropped ORDER BY attnum)

-- The trigger's arguments are the table's name in the log, `rekey` if the key changes, the table's oid and its key's
-- column numbers. Another trigger may change a row again before this one has logged the first change. So once a
-- transaction has nested changes, an image is logged only if the table still agrees with it.
-- fragment: capture
DECLARE
  gone boolean := TG_OP = 'DELETE' OR TG_ARGV[1] = 'rekey';
  here boolean := TG_OP IN ('INSERT', 'UPDATE');
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    INSERT INTO {{ ident .ID }}.log (source, operation) VALUES (TG_ARGV[0], 'truncate');
    RETURN NULL;
  END IF;
  IF pg_trigger_depth() > 1 THEN
    PERFORM set_config('kmrun.nested_' || TG_ARGV[0], 'on', true);
  END IF;
  IF current_setting('kmrun.nested_' || TG_ARGV[0], true) = 'on' THEN
    IF here THEN
      EXECUTE format('SELECT EXISTS (SELECT 1 FROM ONLY %s WHERE ctid = $1)', CAST(TG_RELID AS regclass)) INTO here USING NEW.ctid;
    END IF;
    IF gone THEN
      EXECUTE (SELECT format('SELECT NOT EXISTS (SELECT 1 FROM ONLY %s t WHERE %s)', CAST(TG_RELID AS regclass),
          coalesce(string_agg(format('t.%1$I = ($1).%1$I', attname), ' AND '), 'false'))
        FROM pg_attribute WHERE attrelid = CAST(TG_ARGV[2] AS oid) AND attnum = ANY (CAST(TG_ARGV[3] AS int2[]))) INTO gone USING OLD;
    END IF;
  END IF;
  IF gone THEN
    INSERT INTO {{ ident .ID }}.log (source, operation, image) VALUES (TG_ARGV[0], 'delete', CAST(OLD AS text));
  END IF;
  IF here THEN
    INSERT INTO {{ ident .ID }}.log (source, operation, image)
    VALUES (TG_ARGV[0], CASE WHEN TG_OP = 'UPDATE' AND TG_ARGV[1] <> 'rekey' THEN 'update' ELSE 'insert' END, CAST(NEW AS text));
  END IF;
  RETURN NULL;
END

-- The triggers fire ALWAYS, so that they also see what replication or a restore writes. Keys are compared as text,
-- since a target may tell apart two that their own type does not.
-- fragment: create_triggers
{{ $old := .Table.Key | each `CAST(OLD.{col} AS text) COLLATE "C"` }}{{ $new := .Table.Key | each "CAST(NEW.{col} AS text)" }}
{{ $same := print "(" (join ", " $old) ") = (" (join ", " $new) ")" }}
DECLARE
  captured regclass := {{ literal (print .Table) }};
  key int2[] := (SELECT columns FROM {{ include "journal_key" "captured" }} k);
  t record;
BEGIN
  {{ include "patience" . }}
  FOR t IN SELECT {{ literal .ID }} || '_' || kind AS name, * FROM (VALUES
    ('row', 'INSERT OR DELETE', 'ROW'),
    ('update', 'UPDATE', {{ literal (print "ROW WHEN (" $same ")") }}),
    ('rekey', 'UPDATE', {{ literal (print "ROW WHEN (NOT " $same ")") }}),
    ('truncate', 'TRUNCATE', 'STATEMENT')) v (kind, events, level)
  LOOP
    CONTINUE WHEN EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = captured AND tgname = t.name);
    EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s FOR EACH %s EXECUTE FUNCTION %I.capture(%L, %L, %L, %L)',
      t.name, t.events, captured, t.level, {{ literal .ID }}, {{ literal .Table.ID }}, t.kind, CAST(captured AS oid), key);
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', captured, t.name);
  END LOOP;
END

-- fragment: drop_triggers
DECLARE
  doomed text;
BEGIN
  {{ include "patience" . }}
  FOR doomed IN SELECT tgname FROM pg_trigger WHERE tgfoid = to_regproc({{ literal (print (ident .ID) ".capture") }}) AND tgrelid = {{ int64 .Row.oid }} LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', doomed, CAST({{ int64 .Row.oid }} AS regclass));
  END LOOP;
END

-- A commit that has written waits for the log, and so for every commit before it.
-- fragment: flush
UPDATE {{ ident .ID }}.acknowledged SET position = position RETURNING set_config('synchronous_commit', 'local', true)
