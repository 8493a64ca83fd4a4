/* km
description: Take changes from Oracle GoldenGate, whose parameter files it writes. The journal's connection is a replica that Replicat fills.
extends: change_table
options:
  extract: {type: string, default: kmext, help: "The Extract group's name, of at most 8 characters"}
  replicat: {type: string, default: kmrep, help: "The Replicat group's name, of at most 8 characters"}
  trail: {type: string, default: km, help: "The trail's two letters, after its folder if it has one"}
  source_alias: {type: string, default: source, help: "The credential store's alias for the source"}
  replica_alias: {type: string, default: replica, help: "The credential store's alias for the replica"}
  source_container: {type: name, help: "The source's pluggable database, if Extract connects to the root"}
  source_schema: {type: name, help: "The tables' schema at the source, if not the replica's"}
  sequence: {type: name, default: change_sequence, help: The column for a change's place in the trail}
  purge: {type: bool, default: true, help: Delete changes once the journal has them}
invalid: |
  {{ $o := .Options }}
  {{ if ne .Dialect.Name "oracle" }}the replica has to be Oracle
  {{ else if not (regexMatch `^\w{1,8} \w{1,8}$` (print $o.extract " " $o.replicat)) }}extract and replicat are names of at most 8 letters and digits
  {{ else if not (regexMatch `^([\w.:-]*/)*[a-z]{2}$` $o.trail) }}trail is two letters, after a folder if it has one
  {{ else if not (regexMatch `^[\w.-]+ [\w.-]+$` (print $o.source_alias " " $o.replica_alias)) }}an alias is made of letters, digits and _ . -
  {{ else if not (regexMatch `^\w{1,10} \w{1,10} \w{1,10}$` (print $o.insert " " $o.update " " $o.delete)) }}an operation is at most 10 letters and digits
  {{ else if not $o.sequence }}the option sequence cannot be unset
  {{ end }}
*/

-- Replicat applies each transaction to the replica's tables and adds it to their change tables in one commit, so the
-- two are always in step. Only a classic Replicat keeps to the source's commit order.

-- GoldenGate can only truncate a change table, not note a truncate in it. So one is seen as on the replica itself.
-- step: parts action=describe each=table into=parts
{{ include "oracle_parts" . }}

-- step: change_tables action=install each=table before=start
{{ $o := .Options }}
DECLARE
  is_there EXCEPTION;
  PRAGMA EXCEPTION_INIT(is_there, -955);
BEGIN
  EXECUTE IMMEDIATE {{ print "CREATE TABLE " (include "change_table" (dict "Table" .Table "Options" $o)) " (" (.Table.Columns | each "{col} {type}" | join ", ") ", "
    (ident $o.position) " NUMBER(19) NOT NULL, " (ident $o.sequence) " NUMBER(19) NOT NULL, "
    (ident $o.operation) " VARCHAR2(10) NOT NULL, " (ident $o.committed_at) " TIMESTAMP(6) NOT NULL)" | literal }};
EXCEPTION WHEN is_there THEN NULL;
END;

-- An unchanged LOB is not in the redo, so Extract has to fetch it.
-- step: extract action=install write=extract.prm
EXTRACT {{ .Options.extract }}
USERIDALIAS {{ .Options.source_alias }}
EXTTRAIL {{ .Options.trail }}
LOGALLSUPCOLS
UPDATERECORDFORMAT COMPACT
NOCOMPRESSUPDATES
GETTRUNCATES
{{ range .Tables }}
{{ $lobs := list }}{{ range .Columns }}{{ if hasSuffix "LOB" .Type }}{{ $lobs = append $lobs (print .) }}{{ end }}{{ end }}
TABLE {{ include "source_table" (dict "Table" . "Options" $.Options) }}{{ with $lobs }}, FETCHCOLS ({{ join ", " . }}){{ end }};
{{ end }}

-- An update of a key is written twice: as a delete of the old key, and then as an insert.
-- step: replicat action=install write=replicat.prm
{{ $o := .Options }}{{ $operation := ident $o.operation }}
REPLICAT {{ $o.replicat }}
SETENV (TZ = 'UTC')
USERIDALIAS {{ $o.replica_alias }}
REPERROR (DEFAULT, ABEND)
ALLOWDUPTARGETMAP
GETTRUNCATES
{{ range .Tables }}
MAP {{ include "source_table" (dict "Table" . "Options" $o) }}, TARGET {{ . }};
{{ end }}
IGNORETRUNCATES
INSERTALLRECORDS
{{ range .Tables }}{{ $with := dict "Table" . "Options" $o }}
MAP {{ include "source_table" $with }}, TARGET {{ include "change_table" $with }},
  FILTER (@STREQ (@GETENV ('GGHEADER', 'OPTYPE'), 'PK UPDATE')),
  COLMAP ({{ .Key | each "{col} = @BEFORE ({col})" | join ", " }},
    {{ $operation }} = '{{ $o.delete }}',
    {{ include "trail_columns" (dict "Options" $o "Then" 0) }});
MAP {{ include "source_table" $with }}, TARGET {{ include "change_table" $with }},
  COLMAP (USEDEFAULTS,
    {{ $operation }} = @CASE (@GETENV ('GGHEADER', 'OPTYPE'), 'INSERT', '{{ $o.insert }}', 'PK UPDATE', '{{ $o.insert }}', 'DELETE', '{{ $o.delete }}', '{{ $o.update }}'),
    {{ include "trail_columns" (dict "Options" $o "Then" 1) }});
{{ end }}

-- step: commands action=install write=setup.oby
{{ $o := .Options }}
DBLOGIN USERIDALIAS {{ $o.source_alias }}
{{ range .Tables }}
ADD TRANDATA {{ include "source_table" (dict "Table" . "Options" $o) }} ALLCOLS
{{ end }}
REGISTER EXTRACT {{ $o.extract }} DATABASE{{ with $o.source_container }} CONTAINER ({{ ident . | trimAll `"` }}){{ end }}
ADD EXTRACT {{ $o.extract }}, INTEGRATED TRANLOG, BEGIN NOW
ADD EXTTRAIL {{ $o.trail }}, EXTRACT {{ $o.extract }}
DBLOGIN USERIDALIAS {{ $o.replica_alias }}
ADD CHECKPOINTTABLE {{ include "checkpoints" . }}
ADD REPLICAT {{ $o.replicat }}, EXTTRAIL {{ $o.trail }}, CHECKPOINTTABLE {{ include "checkpoints" . }}

-- step: leftovers action=uninstall note
SELECT {{ print "the change tables stay, since Replicat " .Options.replicat " may still write to them; stop it, and then drop them" | literal }} FROM DUAL

-- fragment: source_table
{{ with .Options.source_container }}{{ ident . }}.{{ end }}{{ ident (or .Options.source_schema .Table.Schema) }}.{{ ident .Table.Name }}

-- fragment: checkpoints
{{ ident (or .Options.schema (first .Tables).Schema) }}.{{ ident (print (lower .Options.replicat) "_checkpoints") }}

-- A trail's files are shorter than 2 GB, and their numbers have at most nine digits.
-- fragment: trail_columns
{{ ident .Options.position }} = @GETENV ('TRANSACTION', 'CSN'),
    {{ ident .Options.sequence }} = @COMPUTE (@GETENV ('RECORD', 'FILESEQNO') * 5000000000 + @GETENV ('RECORD', 'FILERBA') * 2 + {{ .Then }}),
    {{ ident .Options.committed_at }} = @GETENV ('GGHEADER', 'COMMITTIMESTAMP')
