/* km
description: Capture changes with triggers that write them to a log table. The server needs no special setting for it.
options:
  lock_timeout: {type: string, default: 30s, help: How long to wait for a table whose triggers have to change}
included: '{{ if contains ":" .Mark }}{{ include "journal_in_snapshot" . }}{{ else }}km_xid <= {{ int64 .Mark }}{{ end }}'
invalid: '{{ if not (has .Dialect.Name (list "postgres" "oracle")) }}the source has to be PostgreSQL or Oracle{{ end }}'
*/

-- On PostgreSQL the journal's position is a snapshot. What it did not see is still to be read, so a transaction that
-- commits late is not skipped, however early it wrote.

-- step: prerequisites action=check dialect=postgres
{{ include "misordered_partitions" . }}
UNION ALL
{{ include "journal_problems" . }}

-- step: columns action=describe each=table into=columns dialect=postgres
{{ include "journal_columns" . }}

-- Switching a trigger off and on gives its catalog row a new xmin, and so the subscribers a new copy.
-- step: parts action=describe each=table into=parts dialect=postgres
{{ include "journal_parts" . }}
UNION ALL
SELECT 'trigger/' || g.oid || '/' || CAST(g.xmin AS text), g.tgparentid <> 0
FROM pg_trigger g
WHERE g.tgfoid = to_regproc({{ literal (print (ident .ID) ".capture") }}) AND g.tgrelid IN (
  SELECT to_regclass({{ literal (print .Table) }}) UNION SELECT relid FROM pg_partition_tree(to_regclass({{ literal (print .Table) }})))

-- step: schema action=install dialect=postgres
CREATE SCHEMA IF NOT EXISTS {{ ident .ID }}

-- A row is kept in its table's own text form, which holds every type exactly, and lets the table change shape
-- without the trigger failing.
-- step: log action=install dialect=postgres
CREATE TABLE IF NOT EXISTS {{ ident .ID }}.log (
  id bigint GENERATED ALWAYS AS IDENTITY, xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  logged_at timestamptz NOT NULL DEFAULT clock_timestamp(), source text NOT NULL, operation text NOT NULL, image text)

-- step: acknowledged action=install dialect=postgres
CREATE TABLE IF NOT EXISTS {{ ident .ID }}.acknowledged AS SELECT pg_current_snapshot() AS position

-- It runs as its owner, so the source's users need no privilege on the log.
-- step: function action=install dialect=postgres
CREATE OR REPLACE FUNCTION {{ ident .ID }}.capture() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET extra_float_digits = 3
AS {{ include "capture" . | literal }}

-- step: private action=install dialect=postgres
REVOKE ALL ON FUNCTION {{ ident .ID }}.capture() FROM PUBLIC

-- step: triggers action=install each=table dialect=postgres
DO {{ include "create_triggers" . | literal }}

-- step: leaving action=install,uninstall into=leaving dialect=postgres
SELECT DISTINCT tgrelid AS oid FROM pg_trigger WHERE tgfoid = to_regproc({{ literal (print (ident .ID) ".capture") }}) AND tgparentid = 0
{{ if eq .Action "install" }}AND tgrelid NOT IN ({{ include "journal_oids" . }}){{ end }}

-- One table to a transaction, since locking several could deadlock with the source's own writers.
-- step: release action=install,uninstall each=leaving dialect=postgres
DO {{ include "drop_triggers" . | literal }}

-- step: flush_install action=install dialect=postgres
{{ include "flush" . }}

-- step: start action=install into=position dialect=postgres
SELECT position FROM {{ ident .ID }}.acknowledged

-- step: triggers_are_on action=verify assert dialect=postgres
SELECT format('the triggers on %s are gone or switched off', CAST(t.relid AS regclass))
FROM {{ include "journal_trees" . }} t
WHERE (SELECT count(*) FROM pg_trigger g
  WHERE g.tgrelid = t.relid AND g.tgfoid = to_regproc({{ literal (print (ident .ID) ".capture") }}) AND g.tgenabled = 'A')
  < CASE WHEN t.relid = t.root THEN 4 ELSE 3 END
UNION ALL
SELECT problem FROM ({{ include "misordered_partitions" . }}) p

-- step: log_is_whole action=verify assert dialect=postgres
SELECT 'the log table is not at the journal''s position; the source or the store has been restored from a backup'
FROM {{ ident .ID }}.acknowledged
WHERE pg_snapshot_xmax({{ include "position" . }}) NOT BETWEEN pg_snapshot_xmax(position) AND pg_snapshot_xmax(pg_current_snapshot())

-- The lock comes before the snapshot, since rewriting a table hides its rows from older snapshots.
-- step: hold action=snapshot dialect=postgres
LOCK TABLE {{ join ", " .Tables }} IN ACCESS SHARE MODE

-- step: every_row action=snapshot dialect=postgres
SET LOCAL row_security = off

-- step: mark action=snapshot into=mark dialect=postgres
SELECT pg_current_snapshot() AS mark, clock_timestamp() AS taken_at

-- step: copy action=snapshot each=table pipe=journal dialect=postgres
SELECT {{ names .Table.Columns }} FROM {{ .Table }}

-- step: bounds action=read into=position dialect=postgres
SELECT pg_current_snapshot() AS position, min(id) AS lowest, max(id) AS highest FROM {{ include "unread" . }} l

-- Transactions are ordered by their last change. Of two that wrote one row, the second could write only after the first
-- had committed, so that is also their commit order. A row from before a column was added lacks the last fields.
-- step: changes action=read each=table pipe=journal dialect=postgres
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
-- step: flush action=read phase=publish dialect=postgres
{{ include "flush" . }}

-- step: forget action=acknowledge dialect=postgres
WITH noted AS (UPDATE {{ ident .ID }}.acknowledged SET position = {{ include "position" . }})
DELETE FROM {{ ident .ID }}.log WHERE pg_visible_in_snapshot(xid, {{ include "position" . }})

-- step: retained action=status into=status dialect=postgres
SELECT pg_total_relation_size(to_regclass({{ literal (print (ident .ID) ".log") }})) AS retained_bytes

-- step: drop action=uninstall dialect=postgres
DO {{ print "BEGIN " (include "patience" .) " DROP SCHEMA IF EXISTS " (ident .ID) " CASCADE; END" | literal }}

-- On Oracle: km/fragments/oracle_trigger.sql has the longer pieces, and says how they work. A step that has the name
-- of one above runs in that one's place.

-- step: prerequisites action=check dialect=oracle
{{ include "oracle_trigger_problems" . }}

-- step: columns action=describe each=table into=columns dialect=oracle
{{ include "oracle_stored_columns" . }}

-- Switching a trigger off and on, or making it anew for a new column, gives the subscribers a new copy.
-- step: parts action=describe each=table into=parts dialect=oracle
{{ include "oracle_parts" . }}
UNION ALL
SELECT 'trigger/' || object_id || TO_CHAR(last_ddl_time, '/YYYYMMDDHH24MISS'), 'false'
FROM user_objects WHERE object_type = 'TRIGGER' AND object_name = {{ print .ID "_" .Table.ID "_capture" | upper | literal }}

-- step: shared action=install dialect=oracle
{{ include "oracle_trigger_shared" . }}

-- The last number always stays, so that the next can follow it.
-- step: first_number action=install dialect=oracle
INSERT INTO {{ work "commits" }} (xid, position) SELECT 'start', 0 FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM {{ work "commits" }})

-- step: logs_and_triggers action=install each=table dialect=oracle
{{ include "oracle_trigger_fit" . }}

-- step: all_logs action=install dialect=oracle
CREATE OR REPLACE VIEW {{ work "log" }} AS
{{ range $i, $table := .Tables }}{{ if $i }}UNION ALL {{ end }}SELECT km_xid, km_order, km_logged_at FROM {{ work $table.ID }}
{{ end }}

-- step: drop_objects action=install,uninstall dialect=oracle
{{ include "oracle_trigger_drop" . }}

-- step: first_position action=install into=position dialect=oracle
SELECT min(position) AS position FROM {{ work "commits" }}

-- step: triggers_are_on action=verify each=table assert dialect=oracle
SELECT {{ literal (print "the trigger on " .Table.Schema "." .Table.Name " is gone or switched off") }} FROM DUAL
WHERE NOT EXISTS (SELECT 1 FROM user_triggers WHERE trigger_name = {{ print .ID "_" .Table.ID "_capture" | upper | literal }} AND status = 'ENABLED')

-- step: log_is_whole action=verify assert dialect=oracle
SELECT 'the log table is not at the journal''s position; the source or the store has been restored from a backup'
FROM {{ work "commits" }} HAVING {{ int64 .Position }} NOT BETWEEN min(position) AND max(position)

-- step: mark action=snapshot into=mark dialect=oracle
SELECT max(position) AS mark, SYSTIMESTAMP AS taken_at
FROM (SELECT position FROM {{ work "commits" }} UNION ALL SELECT position FROM ({{ include "oracle_unnumbered" . }}))

-- step: number_copied action=snapshot dialect=oracle
{{ include "oracle_number_aside" . }}

-- step: copy action=snapshot each=table pipe=journal dialect=oracle
SELECT {{ names .Table.Columns }} FROM {{ .Table }}

-- step: follow_columns action=read phase=prepare each=table dialect=oracle
{{ include "oracle_trigger_fit" . }}

-- step: number action=read phase=prepare dialect=oracle
INSERT INTO {{ work "commits" }} (xid, position, logged_at)
{{ include "oracle_unnumbered" . }}

-- step: bounds action=read into=position dialect=oracle
SELECT max(position) AS position, min(CASE WHEN position > {{ int64 .Position }} THEN position END) AS lowest, max(position) AS highest
FROM {{ work "commits" }}

-- step: changes action=read each=table pipe=journal dialect=oracle
SELECT {{ .Table.Columns | each "CAST(l.{col} AS {type}) AS {col}" | join ", " }},
  l.km_operation, c.position AS km_position, l.km_sequence, c.logged_at AS km_committed_at, c.position AS km_xid
FROM {{ work .Table.ID }} l JOIN {{ work "commits" }} c ON c.xid = l.km_xid
WHERE c.position > {{ int64 .Position }}

-- A transaction's rows go before its number, or they would be numbered again.
-- step: forget action=acknowledge each=table dialect=oracle
DELETE FROM {{ work .Table.ID }} WHERE km_xid IN (SELECT xid FROM {{ work "commits" }} WHERE position <= {{ int64 .Position }})

-- step: forget_numbers action=acknowledge dialect=oracle
DELETE FROM {{ work "commits" }} WHERE position < {{ int64 .Position }}

-- step: retained action=status into=status dialect=oracle
SELECT NVL(sum(bytes), 0) AS retained_bytes FROM user_segments WHERE INSTR(segment_name, {{ print .ID "_" | upper | literal }}) = 1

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
