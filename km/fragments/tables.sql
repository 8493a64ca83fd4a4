-- Gives the planner a quick estimate for a table that was just filled: all its columns, or those in Columns.
-- A small sample is enough to choose a join, and takes a fraction of the time.
-- fragment: analyze
{{ if .Dialect.Statistics }}
DO {{ literal (print "DECLARE usual text := current_setting('default_statistics_target'); BEGIN SET default_statistics_target = 2; ANALYZE " .Table (get . "Columns") "; PERFORM set_config('default_statistics_target', usual, false); END") }}
{{ end }}

-- Sets each of some columns to its value in s.
-- fragment: assign
{{ . | each "{col} = s.{col}" | join ", " }}

-- Holds for a row s in which none of some columns is NULL.
-- fragment: complete
{{ . | each "s.{col} IS NOT NULL" | join " AND " }}

-- Leaves a tenth of each page of a new PostgreSQL target free, so that an updated row can stay on its page and no index
-- has to change.
-- fragment: leave_room
{{ if not .Target.Exists }}ALTER TABLE {{ .Target }} SET (fillfactor = 90){{ end }}
