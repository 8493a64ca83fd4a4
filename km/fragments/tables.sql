-- Gives the planner a quick estimate for a table that was just filled: all its columns, or those in Columns.
-- A small sample is enough to choose a join, and takes a fraction of the time. Only PostgreSQL needs it.
-- fragment: analyze

-- fragment: analyze dialect=postgres
DO {{ literal (print "DECLARE usual text := current_setting('default_statistics_target'); BEGIN SET default_statistics_target = 2; ANALYZE " .Table (get . "Columns") "; PERFORM set_config('default_statistics_target', usual, false); END") }}

-- Conditions for `if=`: the target had no rows before this run, or had some.
-- fragment: empty
{{ if .Target.Empty }}yes{{ end }}

-- fragment: filled
{{ if not .Target.Empty }}yes{{ end }}

-- The target has rows that another tool wrote, or this mapping with other options.
-- fragment: adopting
{{ if .Adopting }}yes{{ end }}

-- The target has to change in one statement, since the database has no transactions.
-- fragment: at_once
{{ if not dialect.Transactions }}yes{{ end }}

-- Sets each of some columns to its value in s.
-- fragment: assign
{{ . | each "{col} = s.{col}" | join ", " }}

-- Updates the rows t of .Table from the rows s of .From: .Set holds the assignments, and .Where a list of conditions.
-- fragment: update_from
UPDATE {{ .Table }} t SET {{ .Set }}
FROM {{ .From }} s
WHERE {{ join " AND " (compact .Where) }}

-- Oracle's MERGE cannot change a column that its ON reads, so the rows are found first and matched by ROWID.
-- fragment: update_from dialect=oracle
MERGE INTO {{ .Table }} t
USING (SELECT t.ROWID AS km__rowid, s.* FROM {{ .Table }} t JOIN {{ .From }} s ON {{ join " AND " (compact .Where) }}) s ON (t.ROWID = s.km__rowid)
WHEN MATCHED THEN UPDATE SET {{ .Set }}

-- fragment: update_from dialect=trino
MERGE INTO {{ .Table }} t USING {{ .From }} s ON {{ join " AND " (compact .Where) }}
WHEN MATCHED THEN UPDATE SET {{ .Set }}

-- The FROM of a subquery that reads a row of the outer query. It is given a list: a relation, its alias, and then what the
-- subquery reads of it, as columns, lists of columns or km__ names.
-- fragment: correlated
{{ index . 0 }} {{ index . 1 }}

-- If the relation has a column named t, Trino reads the outer t.id as a field of it. So the subquery sees only the columns
-- that it needs. If one of those has a name of one letter, they are the fields of a ROW, which has the alias as its name.
-- fragment: correlated dialect=trino
{{ $relation := index . 0 }}{{ $alias := index . 1 }}{{ $needed := list -}}
{{ range rest (rest .) }}{{ if hasPrefix "km__" (print .) }}{{ $needed = append $needed . }}{{ else }}{{ $needed = concat $needed (each "{col}" .) }}{{ end }}{{ end -}}
{{ $needed = join ", " (uniq $needed) -}}
{{ if regexMatch `"."` $needed -}}
(SELECT (SELECT {{ $needed }}, 1 AS km__one) AS {{ $alias }} FROM {{ $relation }} {{ $alias }})
{{- else -}}
(SELECT {{ or $needed "1 AS km__one" }} FROM {{ $relation }} {{ $alias }}) {{ $alias }}
{{- end }}

-- Follows INSERT INTO and a table, given a list of rows that are each a list of values.
-- fragment: rows
{{ if dialect.NoTable }}
{{ range $i, $row := . }}{{ if $i }}UNION ALL {{ end }}SELECT {{ join ", " $row }}{{ dialect.NoTable }}
{{ end }}
{{ else }}
VALUES {{ range $i, $row := . }}{{ if $i }},
  {{ end }}({{ join ", " $row }}){{ end }}
{{ end }}

-- A select list that casts some columns to the types that they have now.
-- fragment: recast
{{ range $i, $c := . }}{{ if $i }}, {{ end }}{{ cast (print $c) $c }} AS {{ $c }}{{ end }}

-- Holds for a row s in which none of some columns is NULL.
-- fragment: complete
{{ . | each "s.{col} IS NOT NULL" | join " AND " }}

-- Leaves a tenth of each page of a new PostgreSQL target free, so that an updated row can stay on its page and no index
-- has to change.
-- fragment: leave_room

-- fragment: leave_room dialect=postgres
{{ if not (or .Target.Exists .Target.Partitioning) }}ALTER TABLE {{ .Target }} SET (fillfactor = 90){{ end }}

-- Ends a subquery whose select list has to be computed before the outer query's windows.
-- fragment: compute_here

-- fragment: compute_here dialect=postgres
OFFSET 0

-- Follows the AS of a WITH, so that each use of that query is planned with the statistics of the table that it reads.
-- fragment: not_materialized

-- fragment: not_materialized dialect=postgres
NOT MATERIALIZED

-- Makes the schema whose quoted name is given.
-- fragment: create_schema
CREATE SCHEMA IF NOT EXISTS {{ . }}

-- fragment: create_schema dialect=oracle
{{ fail (print "there is no schema " . ", and on Oracle a schema is a user; create that user, or name another schema") }}
