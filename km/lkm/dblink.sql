/* km
description: Let the staging server fetch a table from another of its kind itself, through postgres_fdw or a database link.
options:
  fetch_size: {type: int, default: 10000, help: "Rows per round trip, on PostgreSQL"}
  host: {type: string, help: "The source's host as the staging server reaches it, if that differs"}
  port: {type: int, help: "The source's port as the staging server reaches it, if that differs"}
  link: {type: string, help: "On Oracle, a database link that exists, so that none is made and no password is sent"}
invalid: |
  {{ if or (ne .Dialect.Name .Origin.Dialect) (not (has .Dialect.Name (list "postgres" "oracle"))) }}
    LKM dblink joins two PostgreSQL servers, or two of Oracle; use LKM sql here
  {{ else if not .Origin.Table }}
    LKM dblink reads a table or a view; use LKM sql for a query
  {{ else if and (eq .Dialect.Name "oracle") (gt .Origin.Readers 1) }}
    a database link would read the sources on connection {{ .Origin.Connection }} at different moments; join them in a view there, or use LKM sql
  {{ else if and .Options.link (or (ne .Dialect.Name "oracle") (not (regexMatch `^[A-Za-z][\w$#]*([.@][A-Za-z][\w$#]*)*$` .Options.link))) }}
    the option link is the name of a database link on Oracle
  {{ end }}
*/

-- step: extension phase=prepare dialect=postgres
CREATE EXTENSION IF NOT EXISTS postgres_fdw

-- On PostgreSQL the link is made and dropped inside the load's transaction, so no other session ever sees the password,
-- even if kmrun is killed. All of a mapping's sources on one connection share the link, and so one snapshot.
-- step: server dialect=postgres
CREATE SERVER IF NOT EXISTS {{ .Origin.Link }} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
  fetch_size {{ literal (print .Options.fetch_size) }},
  options {{ print "-c row_security=" (or (get .Origin.Parameters "row_security") "off") | literal }}
  {{- with or .Options.host .Origin.Host }}, host {{ literal . }}{{ end }}
  {{- with or .Options.port .Origin.Port }}, port {{ literal (print .) }}{{ end }}
  {{- with .Origin.Database }}, dbname {{ literal . }}{{ end }}
  {{- with get .Origin.Parameters "sslmode" }}, sslmode {{ literal . }}{{ end }})

-- step: user dialect=postgres
CREATE USER MAPPING IF NOT EXISTS FOR CURRENT_USER SERVER {{ .Origin.Link }}
{{ with .Origin.User }}OPTIONS (user {{ literal . }}{{ with $.Origin.Password }}, password {{ literal . }}{{ end }}){{ end }}

-- step: foreign_table dialect=postgres
CREATE FOREIGN TABLE {{ work "foreign" }} ({{ .Origin.Columns | each "{col} {type}" | join ", " }})
SERVER {{ .Origin.Link }} OPTIONS (schema_name {{ literal .Origin.Schema }}, table_name {{ literal .Origin.Table }})

-- step: copy create=rows dialect=postgres
{{ .SourceFrom (work "foreign") }}

-- step: drop_link phase=publish dialect=postgres
DROP SERVER IF EXISTS {{ .Origin.Link }} CASCADE

-- On Oracle making a link commits. It is private to the staging user, and one that a killed run has left goes first.
-- step: old_links phase=prepare dialect=oracle if=own_link
{{ include "drop_links" (dict "Link" (include "link" .) "Others" true) }}

-- The statement is sent as it stands: Oracle hides the password of such DDL, but not of a PL/SQL block that holds it.
-- step: link phase=prepare dialect=oracle if=own_link
CREATE DATABASE LINK {{ include "link" . }}
CONNECT TO {{ ident (upper .Origin.User) }} IDENTIFIED BY {{ include "oracle_password" .Origin.Password }}
USING {{ include "oracle_address" (dict "Host" (or .Options.host .Origin.Host) "Port" (or .Options.port .Origin.Port)
  "Database" .Origin.Database "Parameters" .Origin.Parameters) | literal }}

-- step: create dialect=oracle
CREATE TABLE {{ .Work }} ({{ .Columns | each "{col} {type}" | join ", " }})

-- step: any_name dialect=oracle if=own_link
ALTER SESSION SET GLOBAL_NAMES = FALSE

-- step: same_letters dialect=oracle assert
SELECT 'the source''s character set is ' || s.value || ', and a link would replace the letters that ' || h.value || ' lacks; use LKM sql'
FROM nls_database_parameters h JOIN nls_database_parameters@{{ include "link" . }} s ON s.parameter = h.parameter
WHERE h.parameter = 'NLS_CHARACTERSET' AND h.value NOT IN ('AL32UTF8', 'UTF8', s.value)

-- step: insert dialect=oracle
INSERT INTO {{ .Work }} ({{ names .Columns }})
{{ .SourceFrom (print (ident .Origin.Schema) "." (ident .Origin.Table) "@" (include "link" .)) }}

-- step: analyze dialect=oracle
{{ include "analyze" (dict "Table" .Work "Dialect" .Dialect) }}

-- step: drop_links phase=cleanup dialect=oracle if=own_link
{{ include "drop_links" (dict "Link" (include "link" .) "Others" false) }}

-- fragment: own_link
{{ if not .Options.link }}yes{{ end }}

-- A link's name starts as the work tables' do: with the target's part, and then the run's.
-- fragment: link
{{ or .Options.link (print (regexFind "(?i)w_[0-9a-z]+_[0-9a-z]+_" .Origin.Link | upper) "LINK" (adler32sum .Origin.Connection)) }}

-- Drops the links of this run, or with .Others those of the target's earlier runs. An open link cannot be dropped, so a
-- user who could not close one is stopped before making it.
-- fragment: drop_links
DECLARE
  not_open EXCEPTION;
  PRAGMA EXCEPTION_INIT(not_open, -2081);
  held NUMBER;
BEGIN
  SELECT count(*) INTO held FROM session_privs WHERE privilege IN ('ALTER SESSION', 'CREATE DATABASE LINK');
  IF held < 2 THEN
    RAISE_APPLICATION_ERROR(-20000, 'LKM dblink needs: GRANT ALTER SESSION, CREATE DATABASE LINK TO ' || USER);
  END IF;
  FOR l IN (SELECT db_link FROM user_db_links
            WHERE INSTR(db_link, {{ regexFind "^W_[^_]+_" .Link | literal }}) = 1
              AND INSTR(db_link, {{ regexFind "^W_[^_]+_[^_]+_" .Link | literal }}) {{ if .Others }}<>{{ else }}={{ end }} 1) LOOP
    BEGIN
      EXECUTE IMMEDIATE 'ALTER SESSION CLOSE DATABASE LINK ' || l.db_link;
    EXCEPTION WHEN not_open THEN NULL;
    END;
    EXECUTE IMMEDIATE 'DROP DATABASE LINK ' || l.db_link;
  END LOOP;
END;
