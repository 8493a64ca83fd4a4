-- What someone who tunes such SQL by hand would set.
{{ define "settings" }}
{{ if .Postgres }}SET jit = off; SET work_mem = '256MB';{{ end }}
{{ end }}

{{ define "columns" }}{{ each "#" ", " .Names }}{{ end }}

{{ define "same key" }}{{ each "s.# = t.#" " AND " .Key }}{{ end }}

{{ define "differs" }}({{ each "t.#" ", " .Attributes }}) IS DISTINCT FROM ({{ each "s.#" ", " .Attributes }}){{ end }}

-- Reads some schemas and the catalog into the server's buffers, and leaves no earlier write for a timed run to flush.
{{ define "warm" }}
SELECT count(pg_prewarm(c.oid))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'i') AND n.nspname IN ('pg_catalog', 'kmrun', {{ each "'#'" ", " . }});
CHECKPOINT;
{{ end }}
