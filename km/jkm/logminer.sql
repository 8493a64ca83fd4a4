/* km
description: Capture changes from Oracle's redo logs, through LogMiner.
reader: logminer
options:
  dictionary: {type: enum, values: [online, redo], default: online, help: "Where LogMiner finds names: in today's catalog, or in the redo, which is slower and follows DDL"}
  rebuild: {type: int, default: 24, help: "With dictionary redo, the hours after which a new dictionary is written"}
  mine_in: {type: enum, values: [root, pdb], default: root, help: "For a pluggable database, the container that runs LogMiner"}
  without_undo: {type: enum, values: [stop, copy], default: stop, help: What to do when a row has to be selected as of its commit and no longer can be}
  time_zone: {type: string, help: "The region of the server's clock, such as Europe/Oslo; needed unless that is always on UTC"}
  batch: {type: int, default: 2000000, help: "How many changes one round of capture takes, give or take a window"}
  window: {type: int, default: 100000, help: How many rows one query of LogMiner should give}
  overlap: {type: int, default: 1000, help: How many SCNs LogMiner reads on each side of a window}
  memory: {type: int, default: 64, help: The megabytes of open transactions that stay in memory}
  settle: {type: int, default: 3, help: The seconds after which a silent instance's redo is taken to be readable}
  wait: {type: int, default: 60, help: The seconds to keep trying while nothing can be read}
  lock_timeout: {type: int, default: 30, help: The seconds to wait for a table that has to be altered}
included: 'km_xid <= {{ int64 .Mark }}'
invalid: >-
  {{ if ne .Dialect.Name "oracle" }}the source has to be Oracle
  {{- else if and (eq .Options.mine_in "pdb") (eq .Options.dictionary "redo") }}`dictionary: redo` needs `mine_in: root`{{ end }}
*/

-- The journal's position is READ/RESTART/INCARNATION: it has every commit up to the SCN READ, and the transactions
-- that were open then began after RESTART.

-- step: where action=check,install into=here
SELECT {{ include "container" . }} AS "CONTAINER" FROM DUAL

-- step: lacking action=check into=lacking
SELECT 'the user ' || USER || ' lacks ' || n.privilege AS problem,
  'GRANT ' || n.privilege || ' TO "' || USER || '"{{ if include "in_root" . }} CONTAINER=ALL{{ end }};' AS fix
FROM (
  SELECT 'LOGMINING' AS privilege FROM DUAL
  {{ if include "in_root" . }}UNION ALL SELECT 'SET CONTAINER' FROM DUAL{{ end }}
  {{ range list "V_$DATABASE" "V_$PDB_INCARNATION" "V_$THREAD" "V_$LOG" "V_$LOGFILE" "V_$ARCHIVED_LOG" "V_$LOGMNR_CONTENTS" "GV_$TRANSACTION" }}
  UNION ALL SELECT 'SELECT ON SYS.{{ . }}' FROM DUAL
  {{ end }}
  UNION ALL SELECT 'EXECUTE ON SYS.DBMS_LOCK' FROM DUAL
  UNION ALL SELECT 'EXECUTE ON SYS.DBMS_LOGMNR' FROM DUAL
  {{ if eq .Options.dictionary "redo" }}UNION ALL SELECT 'EXECUTE ON SYS.DBMS_LOGMNR_D' FROM DUAL{{ end }}
) n
WHERE n.privilege NOT IN (SELECT p.privilege FROM session_privs p)
  AND NOT EXISTS (SELECT 1 FROM all_objects o WHERE o.owner = 'SYS' AND o.object_name = SUBSTR(n.privilege, INSTR(n.privilege, '.') + 1))
  AND NOT (n.privilege LIKE 'SELECT %' AND EXISTS (SELECT 1 FROM session_privs p WHERE p.privilege = 'SELECT ANY DICTIONARY'))
{{ if include "in_root" . }}
UNION ALL
SELECT USER || ' is a local user, which cannot mine in CDB$ROOT', 'connect as a common user (C##...), or give the JKM `mine_in: pdb`'
FROM user_users WHERE common = 'NO'
{{ end }}

-- step: grants action=check each=lacking
SELECT {{ literal .Row.problem }} AS problem, {{ literal .Row.fix }} AS fix FROM DUAL

-- step: prerequisites action=check
{{ if not .Results.lacking }}
SELECT 'the database is in NOARCHIVELOG mode' AS problem,
  'SHUTDOWN IMMEDIATE; STARTUP MOUNT; ALTER DATABASE ARCHIVELOG; ALTER DATABASE OPEN;' AS fix
FROM V$DATABASE WHERE log_mode <> 'ARCHIVELOG'
UNION ALL
SELECT 'the database has no minimal supplemental logging', 'ALTER DATABASE ADD SUPPLEMENTAL LOG DATA;{{ if (first .Results.here).container }} -- in CDB$ROOT{{ end }}'
FROM V$DATABASE WHERE supplemental_log_data_min = 'NO'
UNION ALL
SELECT 'the database is open ' || open_mode || ', so it writes no redo of its own', 'connect to the primary database'
FROM V$DATABASE WHERE open_mode <> 'READ WRITE'
{{ if not .Options.time_zone }}
UNION ALL
SELECT 'the server''s clock is not on UTC, and the redo does not say in which zone a commit was made',
  'give the JKM `time_zone`: a region such as Europe/Oslo, or "' || TO_CHAR(SYSTIMESTAMP, 'TZH:TZM') || '" if the clock never changes'
FROM DUAL WHERE TO_CHAR(SYSTIMESTAMP, 'TZH:TZM') <> '+00:00'
{{ end }}
{{ if not .Position }}
UNION ALL
SELECT 'a transaction has been open since SCN ' || t.start_scn || ', and no log is that old', 'end it (GV$TRANSACTION has its session), or restore the logs'
FROM GV$TRANSACTION t WHERE t.start_scn > 0 AND NOT EXISTS (SELECT 1 FROM V$LOG l WHERE l.first_change# BETWEEN 1 AND t.start_scn)
  AND NOT EXISTS (SELECT 1 FROM {{ include "archives" . }} a WHERE a.status = 'A' AND a.first_change# <= t.start_scn)
{{ end }}
{{ end }}

-- step: table_prerequisites action=check each=table
{{ if not .Results.lacking }}{{ $name := literal (print .Table) }}
SELECT {{ $name }} || ' is temporary or external, so its changes are not in the redo' AS problem, 'take it out of the journal' AS fix
FROM all_tables WHERE {{ include "is_table" .Table }} AND (temporary = 'Y' OR external = 'YES')
UNION ALL
SELECT {{ $name }} || ' is NOLOGGING, so a direct load would not be in the redo', 'ALTER DATABASE FORCE LOGGING; -- or make the table and its partitions LOGGING'
FROM V$DATABASE WHERE force_logging = 'NO' AND (
  EXISTS (SELECT 1 FROM all_tables WHERE {{ include "is_table" .Table }} AND logging = 'NO' AND temporary = 'N')
  OR EXISTS (SELECT 1 FROM all_tab_partitions WHERE table_{{ include "is_table" .Table }} AND logging = 'NO'))
UNION ALL
SELECT 'LogMiner cannot read ' || {{ $name }} || ', since the name ' || CASE WHEN LENGTH(table_name) > 30 THEN table_name ELSE column_name END || ' has more than 30 characters',
  'rename it, or use JKM trigger'
FROM all_tab_cols WHERE {{ include "is_table" .Table }} AND hidden_column = 'NO' AND (LENGTH(column_name) > 30 OR LENGTH(table_name) > 30 AND column_id = 1)
UNION ALL
SELECT 'LogMiner cannot read ' || {{ $name }} || ', since its column ' || column_name || ' is a BFILE or a nested table', 'use JKM trigger'
FROM all_tab_cols c WHERE {{ include "is_table" .Table }} AND hidden_column = 'NO' AND (data_type = 'BFILE'
  OR EXISTS (SELECT 1 FROM all_nested_tables n WHERE n.owner = c.owner AND n.parent_table_name = c.table_name AND n.parent_table_column = c.column_name))
UNION ALL
SELECT 'LogMiner cannot read ' || {{ $name }} || ', since its hidden virtual column ' || column_name || ' looks like a valid-time period', 'use JKM trigger'
FROM all_tab_cols WHERE {{ include "is_table" .Table }} AND hidden_column = 'YES' AND virtual_column = 'YES' AND data_type = 'NUMBER' AND column_name NOT LIKE 'SYS%'
UNION ALL
SELECT 'column ' || column_name || ' of ' || {{ $name }} || ' has the type ' || data_type || ', which a journal cannot hold', 'list the other columns under `columns` for this table'
FROM all_tab_cols WHERE {{ include "is_table" .Table }} AND data_type_owner IS NOT NULL AND column_name IN ({{ include "oracle_names" .Table.Wanted }})
UNION ALL
SELECT 'the user ' || USER || ' cannot read ' || {{ $name }} || ' as of an SCN', 'GRANT FLASHBACK ON ' || {{ $name }} || ' TO "' || USER || '";'
FROM DUAL WHERE {{ include "lacks" (dict "table" .Table "privilege" "FLASHBACK") }}
UNION ALL
SELECT {{ $name }} || ' does not log whole rows, and the user ' || USER || ' cannot alter it', {{ literal (print (include "log_rows" .Table) ";") }}
FROM DUAL WHERE NOT ({{ include "logs_rows" .Table }}) AND {{ include "lacks" (dict "table" .Table "privilege" "ALTER") }}
{{ end }}

-- The redo does not hold virtual columns, so a key that has one is of no use. Nor is one that rows can share for a while.
-- step: columns action=describe each=table into=columns
SELECT CASE column_name {{ range .Table.Columns }}WHEN {{ include "oracle_name" .Name }} THEN {{ literal .Name }} {{ end }}END AS "NAME",
  {{ with .Table.Key }}CASE WHEN column_name IN ({{ include "oracle_names" . }}) AND NOT EXISTS (
    SELECT 1 FROM all_tab_cols WHERE {{ include "is_table" $.Table }} AND virtual_column = 'YES' AND column_name IN ({{ include "oracle_names" . }})
  ) AND NOT EXISTS (
    SELECT 1 FROM all_constraints k WHERE {{ include "is_table" $.Table }} AND k.constraint_type IN ('P', 'U') AND k.deferrable = 'DEFERRABLE' AND NOT EXISTS (
      SELECT 1 FROM all_cons_columns c WHERE c.owner = k.owner AND c.constraint_name = k.constraint_name AND c.column_name NOT IN ({{ include "oracle_names" . }}))
  ) THEN 'true' END{{ else }}'false'{{ end }} AS "KEY"
FROM all_tab_cols WHERE {{ include "is_table" .Table }} AND virtual_column = 'NO'

-- A table that was redefined or made again is another object.
-- step: parts action=describe each=table into=parts
SELECT object_id AS part, 'false' AS "EMPTY" FROM all_objects WHERE {{ include "is_object" .Table }} AND object_type = 'TABLE'

-- step: narrow action=install each=table into=narrow
SELECT {{ literal (include "log_rows" .Table) }} AS "STATEMENT", {{ literal (print .Table) }} AS "NAME" FROM DUAL WHERE NOT ({{ include "logs_rows" .Table }})

-- step: patience action=install
{{ if .Results.narrow }}ALTER SESSION SET DDL_LOCK_TIMEOUT = {{ max .Options.lock_timeout 0 }}{{ end }}

-- step: widen action=install each=narrow
{{ .Row.statement }}

-- step: widened action=install each=narrow note
SELECT {{ literal (print "added supplemental logging of all columns to " .Row.name ", so that the redo has whole rows") }} AS note FROM DUAL

-- Oracle dates an SCN to about three seconds, and refuses to read a table as of one that could precede its last DDL.
-- step: let_ddl_age action=install
DECLARE
  recent NUMBER;
BEGIN
  SELECT COUNT(*) INTO recent FROM all_objects WHERE ({{ include "are_objects" . }}) AND last_ddl_time > SYSDATE - 6 / 86400;
  IF recent > 0 THEN
    DBMS_SESSION.SLEEP(6);
  END IF;
END;

-- step: to_root action=install
{{ if and (eq .Options.dictionary "redo") (include "in_root" .) }}ALTER SESSION SET CONTAINER = CDB$ROOT{{ end }}

-- step: first_dictionary action=install
{{ include "build_dictionary" . }}

-- step: from_root action=install
{{ if and (eq .Options.dictionary "redo") (include "in_root" .) }}ALTER SESSION SET CONTAINER = "{{ (first .Results.here).container }}"{{ end }}

-- Three readings, in this order. A transaction that is open at the last either began after the first or is in the second.
-- step: early action=install into=early
SELECT current_scn AS "SCN" FROM V$DATABASE

-- A transaction that has only just begun shows 0.
-- step: in_flight action=install into=in_flight
SELECT LEAST(NVL(MIN(start_scn) - 1, {{ int64 (first .Results.early).scn }}), {{ int64 (first .Results.early).scn }}) AS "SCN" FROM GV$TRANSACTION WHERE start_scn > 0

-- step: start action=install into=position
SELECT current_scn || '/{{ int64 (first .Results.in_flight).scn }}/' || {{ include "incarnation" . }} AS "POSITION" FROM V$DATABASE

-- step: rows_are_logged action=verify each=table assert
SELECT {{ literal (print .Table " no longer has supplemental logging of all columns") }} AS problem FROM DUAL
WHERE NOT ({{ include "logs_rows" .Table }}) AND EXISTS (SELECT 1 FROM all_tables WHERE {{ include "is_table" .Table }})

-- step: mark action=snapshot into=mark
SELECT current_scn AS mark, TO_CHAR(SYS_EXTRACT_UTC(SYSTIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.FF6') AS taken_at FROM V$DATABASE

-- step: copy action=snapshot each=table pipe=journal
SELECT {{ names .Table.Wanted }} FROM {{ .Table }} AS OF SCN {{ int64 (first .Results.mark).mark }}

-- step: bounds action=read phase=prepare into=position
SELECT current_scn AS "POSITION", {{ include "incarnation" . }} AS incarnation, {{ include "container" . }} AS "CONTAINER",
  {{ .Options.batch }} AS "LIMIT", {{ .Options.window }} AS "WINDOW", {{ .Options.overlap }} AS "OVERLAP", {{ .Options.memory }} AS "MEMORY",
  {{ .Options.settle }} AS settle, {{ .Options.wait }} AS "WAIT",
  {{ literal .Options.dictionary }} AS "DICTIONARY", {{ literal .Options.without_undo }} AS without_undo
FROM V$DATABASE

-- An empty transaction flushes the redo before it, and its commit shows the reader that it has got past the bounds.
-- step: flush action=read phase=prepare
DECLARE
  id VARCHAR2(100);
BEGIN
  id := DBMS_TRANSACTION.LOCAL_TRANSACTION_ID(TRUE);
  COMMIT WRITE WAIT IMMEDIATE;
END;

-- This starts the reader, with a row for each table and each partition. No value that is stored out of line is logged with its row.
-- step: tables action=read pipe=journal
{{ range .Tables }}
SELECT owner AS "OWNER", object_name AS "NAME", object_id AS "OBJECT", {{ include "in_utc" (dict "time" "last_ddl_time" "zone" $.Options.time_zone) }} AS altered,
  (SELECT COUNT(*) FROM all_tab_cols WHERE {{ include "is_table" . }} AND {{ include "out_of_line" . }}) AS lobs,
  (SELECT COUNT(*) FROM all_tab_cols WHERE {{ include "is_table" . }} AND {{ include "out_of_line" . }} AND column_name IN ({{ include "oracle_names" .Wanted }})) AS captured_lobs,
  (SELECT COUNT(*) FROM all_constraints WHERE {{ include "is_table" . }} AND delete_rule = 'CASCADE') AS cascades
FROM all_objects WHERE {{ include "is_object" . }} AND object_type = 'TABLE'
UNION ALL
{{ end }}
SELECT owner, object_name, object_id, NULL, NULL, NULL, NULL
FROM all_objects WHERE ({{ include "are_objects" . }}) AND object_type IN ('TABLE PARTITION', 'TABLE SUBPARTITION')

-- The reader runs these three on each new session of its own.
-- step: enter action=reader
{{ if and (first .Results.position).container (eq .Options.mine_in "root") }}ALTER SESSION SET CONTAINER = CDB$ROOT{{ end }}

-- step: formats action=reader
ALTER SESSION SET NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS' NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9'
  NLS_TIMESTAMP_TZ_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM' NLS_NUMERIC_CHARACTERS = '.,' TIME_ZONE = '+00:00'

-- step: dictionary action=reader
{{ include "build_dictionary" . }}

-- V$ views cover every instance of a cluster. The dictionary is the last whole one before .Reader.after, or else the first.
-- step: threads action=reader
SELECT t.thread# AS "THREAD", t.status AS "STATUS", t.sequence# AS "SEQUENCE", d.current_scn AS "NOW",
  CASE t.status WHEN 'OPEN' THEN t.last_redo_change# ELSE GREATEST(NVL(t.last_redo_change#, 0), t.checkpoint_change#) END AS written,
  t.disable_change# AS "DISABLED", t.enable_change# AS "ENABLED",
{{- if eq .Options.dictionary "redo" }}
  b.scn AS dictionary_first,
  (SELECT MIN(e.next_change#) - 1 FROM {{ include "archives" . }} e WHERE e.dictionary_end = 'YES' AND e.first_change# >= b.scn) AS dictionary_last
FROM V$THREAD t CROSS JOIN V$DATABASE d CROSS JOIN (
  SELECT NVL(MAX(CASE WHEN a.first_change# <= {{ int64 .Reader.after }} THEN a.first_change# END), MIN(a.first_change#)) AS scn
  FROM {{ include "archives" . }} a WHERE a.dictionary_begin = 'YES' AND a.status = 'A'
    AND EXISTS (SELECT 1 FROM {{ include "archives" . }} e WHERE e.dictionary_end = 'YES' AND e.first_change# >= a.first_change#)
) b
{{- else }}
  0 AS dictionary_first, 0 AS dictionary_last
FROM V$THREAD t CROSS JOIN V$DATABASE d
{{- end }}

-- Deleted logs and the one before the first that is needed are listed too, so that the reader can tell a hole from a
-- pause. The current log has no end, and an online log that has been archived since is in both halves.
-- step: logs action=reader
SELECT a.thread# AS "THREAD", a.sequence# AS "SEQUENCE", a.first_change# AS "FIRST", a.next_change# AS "NEXT",
  CASE WHEN a.status = 'A' THEN a.name END AS "NAME", 'archived' AS kind
FROM (
  SELECT a.*, MAX(CASE WHEN a.next_change# <= {{ int64 .Reader.after }} + 1 THEN a.sequence# ELSE 0 END) OVER (PARTITION BY a.thread#) AS passed
  FROM {{ include "archives" . }} a
) a
WHERE a.sequence# >= a.passed
UNION ALL
SELECT l.thread#, l.sequence#, l.first_change#, CASE WHEN l.status <> 'CURRENT' THEN l.next_change# END, MIN(f.member), 'online'
FROM V$LOG l JOIN V$LOGFILE f ON f.group# = l.group#
WHERE l.status IN ('CURRENT', 'ACTIVE', 'INACTIVE') AND (f.status IS NULL OR f.status = 'STALE')
GROUP BY l.thread#, l.sequence#, l.first_change#, l.next_change#, l.status

-- A pluggable database that mines itself finds its own logs.
-- step: add_logs action=reader
{{ if eq .Options.mine_in "root" }}
BEGIN
  {{ range $i, $log := .Rows }}
  SYS.DBMS_LOGMNR.ADD_LOGFILE(LOGFILENAME => {{ literal $log.name }}, OPTIONS => SYS.DBMS_LOGMNR.{{ if $i }}ADDFILE{{ else }}NEW{{ end }});
  {{ end }}
END;
{{ end }}

-- COMMITTED_DATA_ONLY is left out: it holds transactions in the server's memory, and drops what precedes STARTSCN.
-- step: start_mining action=reader
BEGIN
  SYS.DBMS_LOGMNR.START_LOGMNR(STARTSCN => {{ int64 .Reader.start }}, ENDSCN => {{ int64 .Reader.end }}, OPTIONS => SYS.DBMS_LOGMNR.NO_ROWID_IN_STMT
    + {{ if eq .Options.dictionary "redo" }}SYS.DBMS_LOGMNR.DICT_FROM_REDO_LOGS + SYS.DBMS_LOGMNR.DDL_DICT_TRACKING{{ else }}SYS.DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG{{ end }});
END;

-- The reader takes these columns by their order, and the rows in LogMiner's. The codes are 1 insert, 2 delete, 3 update,
-- 5 DDL, 7 commit, 34 missing redo, 36 rollback and 255 unsupported; 9, 68 and 91 start a write to a LOB, XML and long text.
-- step: contents action=reader
SELECT c.scn, c.thread#, RAWTOHEX(c.xid) AS xid, c.operation_code, c."ROLLBACK", c.csf, c.seg_owner, c.table_name, c.data_obj#, c.row_id,
  CASE WHEN c.status = 2 THEN c.info END AS info,
  CASE WHEN c.operation_code IN (5, 7) THEN {{ include "in_utc" (dict "time" "c.\"TIMESTAMP\"" "zone" .Options.time_zone) }} END AS happened,
  c.sql_redo
FROM V$LOGMNR_CONTENTS c
WHERE c.scn > {{ int64 .Reader.after }} AND c.scn <= {{ int64 .Reader.end }} AND (c.operation_code = 34
  OR {{ with (first .Results.position).container }}{{ if eq $.Options.mine_in "root" }}c.src_con_name = {{ literal . }} AND {{ end }}{{ end }}(c.operation_code IN (7, 36)
    OR c.operation_code = 5 AND NVL(c.info, '-') NOT LIKE 'INTERNAL DDL%'
    OR c.operation_code IN (1, 2, 3, 9, 68, 91, 255) AND (c.table_name LIKE 'OBJ# %'
      {{- range .Tables }}
      OR c.seg_owner = {{ include "oracle_name" .Schema }} AND c.table_name = {{ include "oracle_name" .Name }}
      {{- end }})))

-- The rows of the keys in .Rows as they were at a commit, each after its key's index.
-- step: reselect action=reader
SELECT k.km_index, {{ .Table.Wanted | each "t.{col}" | join ", " }}
FROM (
  {{ range $i, $key := .Rows }}
  {{ if $i }}UNION ALL {{ end }}SELECT {{ $i }} AS km_index{{ range $.Table.Key }}, {{ typed . (index $key .Name) }} AS {{ . }}{{ end }} FROM DUAL
  {{ end }}
) k JOIN {{ .Table }} AS OF SCN {{ int64 .Reader.scn }} t ON {{ matches "t" "k" .Table.Key }}

-- Oracle keeps nothing for a reader, so this is what must not be deleted yet.
-- step: retained action=status into=status
{{ with .Position }}
SELECT NVL(SUM(bytes), 0) AS retained_bytes FROM (
  SELECT MAX(a.blocks * a.block_size) AS bytes FROM {{ include "archives" $ }} a
  WHERE a.status = 'A' AND a.next_change# > {{ int64 (index (splitList "/" .) 1) }} + 1 GROUP BY a.thread#, a.sequence#
) a
{{ end }}

-- Other readers of the redo may have come to rely on it, and Oracle does not say who does.
-- step: left_logging action=uninstall each=table note
{{ if .Position }}
SELECT {{ literal (print .Table " keeps its supplemental logging; if nothing else reads the redo: ALTER TABLE " .Table " DROP SUPPLEMENTAL LOG DATA (ALL) COLUMNS;") }} AS note
FROM all_log_groups WHERE {{ include "is_table" .Table }} AND log_group_type = 'ALL COLUMN LOGGING'
{{ end }}

-- fragment: oracle_names
{{ range $i, $c := . }}{{ if $i }}, {{ end }}{{ include "oracle_name" $c.Name }}{{ end }}

-- fragment: is_table
owner = {{ include "oracle_name" .Schema }} AND table_name = {{ include "oracle_name" .Name }}

-- fragment: is_object
owner = {{ include "oracle_name" .Schema }} AND object_name = {{ include "oracle_name" .Name }}

-- fragment: are_objects
{{ range $i, $t := .Tables }}{{ if $i }} OR {{ end }}{{ include "is_object" $t }}{{ end }}

-- The name of the pluggable database that the session is in, or NULL.
-- fragment: container
CASE WHEN TO_NUMBER(SYS_CONTEXT('USERENV', 'CON_ID')) > 1 THEN SYS_CONTEXT('USERENV', 'CON_NAME') END

-- fragment: in_root
{{ if and (first .Results.here).container (eq .Options.mine_in "root") }}yes{{ end }}

-- A pluggable database can be taken back in time by itself.
-- fragment: incarnation
dbid || '.' || resetlogs_change# || '.' || (
  SELECT NVL(MAX(i.incarnation_scn), 0) FROM V$PDB_INCARNATION i WHERE i.status = 'CURRENT' AND i.con_id = TO_NUMBER(SYS_CONTEXT('USERENV', 'CON_ID')))

-- fragment: in_utc
TO_CHAR(SYS_EXTRACT_UTC(FROM_TZ(CAST({{ .time }} AS TIMESTAMP), {{ with .zone }}{{ literal . }}{{ else }}TO_CHAR(SYSTIMESTAMP, 'TZH:TZM'){{ end }})), 'YYYY-MM-DD HH24:MI:SS')

-- fragment: out_of_line
(data_type IN ('CLOB', 'NCLOB', 'BLOB', 'JSON', 'LONG', 'LONG RAW') OR data_type_owner IS NOT NULL OR data_length > 4000 OR data_type = 'RAW' AND data_length > 2000)

-- fragment: logs_rows
EXISTS (SELECT 1 FROM V$DATABASE WHERE supplemental_log_data_all = 'YES')
  OR EXISTS (SELECT 1 FROM all_log_groups WHERE {{ include "is_table" . }} AND log_group_type = 'ALL COLUMN LOGGING')

-- fragment: log_rows
ALTER TABLE {{ . }} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS

-- fragment: lacks
USER <> {{ include "oracle_name" .table.Schema }}
  AND NOT EXISTS (SELECT 1 FROM session_privs WHERE privilege = '{{ .privilege }} ANY TABLE')
  AND NOT EXISTS (
    SELECT 1 FROM all_tab_privs WHERE table_schema = {{ include "oracle_name" .table.Schema }} AND table_name = {{ include "oracle_name" .table.Name }} AND privilege = '{{ .privilege }}')

-- The archived logs of this incarnation on this server.
-- fragment: archives
(SELECT x.thread#, x.sequence#, x.first_change#, x.next_change#, x.name, x.status, x.dictionary_begin, x.dictionary_end, x.completion_time, x.blocks, x.block_size
  FROM V$ARCHIVED_LOG x JOIN V$DATABASE y ON y.resetlogs_change# = x.resetlogs_change# AND y.resetlogs_time = x.resetlogs_time WHERE x.standby_dest = 'NO')

-- fragment: build_dictionary
{{ if eq .Options.dictionary "redo" }}
DECLARE
  recent NUMBER;
BEGIN
  SELECT COUNT(*) INTO recent FROM {{ include "archives" . }} a
  WHERE a.dictionary_begin = 'YES' AND a.status = 'A' AND a.completion_time > SYSDATE - {{ max .Options.rebuild 1 }} / 24;
  IF recent = 0{{ if eq .Action "install" }} OR {{ len .Results.narrow }} > 0{{ end }} THEN
    SYS.DBMS_LOGMNR_D.BUILD(OPTIONS => SYS.DBMS_LOGMNR_D.STORE_IN_REDO_LOGS);
  END IF;
END;
{{ end }}
