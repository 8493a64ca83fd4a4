/* km
description: Load files, or another server's rows, into Oracle with SQL*Loader.
options:
  program: {type: string, default: sqlldr, help: "SQL*Loader's name on PATH, or its path"}
  direct: {type: bool, default: true, help: Use the direct path}
  errors: {type: int, default: 1000, help: How many rows SQL*Loader may refuse before the load fails whatever max_errors says}
  lob_size: {type: int, default: 1000000, help: The most bytes in a CLOB}
invalid: |
  {{ if ne .Dialect.Name "oracle" }}SQL*Loader loads Oracle, and the staging area is not; use LKM file or sql here{{ end }}
*/

-- kmrun reads the source itself, so that every format and every fault is treated as with any other LKM. SQL*Loader
-- gets the rows in one spelling, with each already known to fit its type.

-- step: create
CREATE TABLE {{ .Work }} ({{ .Columns | each "{col} {type}" | join ", " }})

-- step: unicode assert
SELECT 'the database''s character set is ' || value || ', and SQL*Loader would replace the letters that it lacks; use LKM file or sql'
FROM nls_database_parameters WHERE parameter = 'NLS_CHARACTERSET' AND value NOT IN ('AL32UTF8', 'UTF8')

-- step: control write=load.ctl
LOAD DATA
CHARACTERSET AL32UTF8
INFILE 'rows.csv' "STR X'0A'"
BADFILE 'rows.bad'
APPEND
PRESERVE BLANKS
INTO TABLE {{ .Work }}
FIELDS CSV WITH EMBEDDED
TRAILING NULLCOLS
(
{{ range $i, $column := .Columns }}
  {{ $conversion := include "conversion" (dict "Column" $column "Field" (print ":km__field" $i)) | trim }}
  {{ if $conversion }}km__field{{ $i }} BOUNDFILLER CHAR(4000), {{ $column }} EXPRESSION "{{ $conversion }}"
  {{- else if hasSuffix "CLOB" $column.Type }}{{ $column }} CHAR({{ $.Options.lob_size }})
  {{- else }}{{ $column }} CHAR({{ ternary 32767 4000 (gt (atoi (regexFind "[0-9]{4,}" $column.Type)) 4000) }})
  {{- end }}{{ if lt (add1 $i) (len $.Columns) }},{{ end }}
{{ end }}
)

-- step: data on=source pipe=rows write=rows.csv into=written
{{ .Source }}

-- SQL*Loader ends with 2 when it has refused rows, and also when it has given up. The count below tells which.
-- step: load run stdin=login exits=2 into=loader
{{ $words := list "NLS_LANG=AMERICAN_AMERICA.AL32UTF8" "NLS_NUMERIC_CHARACTERS=.," "NLS_CALENDAR=GREGORIAN" "ORA_SDTZ=+00:00" }}
{{ with get .Staging.Parameters "config_dir" }}{{ $words = append $words (print "TNS_ADMIN=" .) }}{{ end }}
{{ concat $words (list .Options.program "control=load.ctl" "log=load.log" (print "direct=" .Options.direct) (print "errors=" .Options.errors)
  "readsize=20000000" "bindsize=20000000" "silent=feedback") | toJson }}

-- step: bad_file read=rows.bad into=bad

-- step: log_file read=load.log into=log

-- A file's work table has room for a row that could not be read, which goes from there to the error table.
-- step: refused
{{ if and .Origin.Files .Results.bad }}
{{ $reasons := include "reasons" . | trim | splitList "\n" }}
INSERT INTO {{ .Work }} (km__place, km__raw, km__fault)
{{ range $i, $row := .Results.bad }}{{ if $i }}UNION ALL {{ end }}SELECT 'SQL*Loader''s bad file, record {{ add1 $i }}', {{ regexFind "(?s)^.{0,900}" $row.text | literal }},
  {{ if eq (len $reasons) (len $.Results.bad) }}{{ print "SQL*Loader: " (index $reasons $i) | literal }}{{ else }}'SQL*Loader refused the row'{{ end }} FROM DUAL
{{ end }}
{{ end }}

-- SQL*Loader may leave out a row that holds nothing.
-- step: blank_rows each=written
{{ if ne .Row.blank "0" }}
INSERT INTO {{ .Work }} ({{ first .Columns }})
SELECT NULL FROM (SELECT LEVEL AS n FROM DUAL CONNECT BY LEVEL <= {{ int64 .Row.blank }})
WHERE n > (SELECT count(*) FROM {{ .Work }} WHERE {{ .Columns | each "{col} IS NULL" | join " AND " }})
{{ end }}

-- step: complete each=written assert
SELECT 'SQL*Loader has loaded ' || (count(*) - {{ if .Origin.Files }}{{ len .Results.bad }}{{ else }}0{{ end }}) || ' of {{ int64 .Row.rows }} rows and refused {{ len .Results.bad }}: ' ||
  {{ or (include "reasons" . | trim) (include "log_errors" . | trim) (first .Results.loader).output | regexFind "(?s)^.{0,900}" | literal }}
FROM {{ .Work }} HAVING count(*) <> {{ int64 .Row.rows }}

-- step: analyze
{{ include "analyze" (dict "Table" .Work "Dialect" .Dialect) }}

-- fragment: login
{{ .Staging.User }}/{{ include "oracle_password" .Staging.Password }}@"{{ include "oracle_address" .Staging }}"

-- The log has a line for each refused record, and its cause on the next.
-- fragment: reasons
{{ $column := "" }}{{ $isCause := false }}
{{ range .Results.log }}{{ range splitList "\n" .text }}
  {{- if $isCause }}{{ $column }}{{ regexFind "^.{0,500}" (trim .) }}{{ "\n" }}{{ end }}
  {{- $isCause = regexMatch "^Record [0-9]+: Rejected" . }}
  {{- $column = regexReplaceAll "^(?:.*, (column .*)[.]\r?|.*)$" . "$1" }}{{ if $column }}{{ $column = print $column ": " }}{{ end }}
{{- end }}{{ end }}

-- fragment: log_errors
{{ range .Results.log }}{{ range regexFindAll "(?m)^(ORA|SQL.Loader)-.*" .text 3 }}{{ . }} {{ end }}{{ end }}

-- SQL that reads .Field as a value of .Column, or nothing where SQL*Loader takes the text as it is. A number with more
-- digits than NUMBER holds is made unreadable, since Oracle would round it.
-- fragment: conversion
{{ $type := .Column.Type }}{{ $moment := "'YYYY-MM-DD HH24:MI:SS.FF9'" }}
{{ if eq .Column.Family "boolean" }}DECODE({{ .Field }}, 'true', 1, 'false', 0)
{{ else if eq $type "NUMBER" }}TO_NUMBER(CASE WHEN LENGTH(TRIM('0' FROM TRANSLATE({{ .Field }}, '1-.', '1'))) > 38 THEN 'too long' ELSE {{ .Field }} END)
{{ else if hasPrefix "BINARY_" $type }}TO_{{ $type }}(REPLACE({{ .Field }}, 'Infinity', 'INF'))
{{ else if eq $type "DATE" }}TO_DATE({{ .Field }}, 'YYYY-MM-DD HH24:MI:SS')
{{ else if hasSuffix "TIME ZONE" $type }}FROM_TZ(TO_TIMESTAMP(REPLACE({{ .Field }}, '+00'), {{ $moment }}), '+00:00')
{{ else if hasPrefix "TIMESTAMP" $type }}TO_TIMESTAMP({{ .Field }}, {{ $moment }})
{{ else if hasPrefix "RAW" $type }}HEXTORAW(SUBSTR({{ .Field }}, 3))
{{ else if not (regexMatch "^(N?VARCHAR2|N?CHAR|N?CLOB|NUMBER)" $type) }}
  {{ fail (print "LKM sqlldr cannot load column " .Column.Name ", which is a " $type "; use LKM file or sql") }}
{{ end }}
