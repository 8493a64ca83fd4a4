/* km
description: Insert each new business key into a Data Vault hub, with its hash key, load date and record source.
requires: [key]
options:
  source: {type: string, help: "The record source of the rows; by default the mapping's name"}
  hash_key: {type: name, default: hash_key, help: The column for the hash of the key}
  load_date: {type: name, default: load_date, help: The column for the run's clock}
  record_source: {type: name, default: record_source, help: "The column for the record source, which the mapping may fill itself"}
invalid: '{{ include "vault_misordered" (dict "Context" . "These" .Key) }}'
grain: any
on_change: keep
adds:
  - {name: '{{ .Options.hash_key }}', type: varchar(64)}
  - {name: '{{ .Options.load_date }}', type: timestamptz}
  - {name: '{{ if not (include "vault_own_source" .) }}{{ .Options.record_source }}{{ end }}', type: text}
indexes:
  - {columns: '{{ column .Options.hash_key }}', primary: true, deferred: true}
  - {columns: '{{ names .Key }}', deferred: true}
*/

-- The fragments vault_* are shared with link and satellite, in fragments/vault.sql.

-- A hub that another tool has filled must have the hashes that this mapping would give.
-- step: adopt assert if=adopting
{{ include "vault_adopt" (dict "Context" . "Hash" (column .Options.hash_key) "These" .Key) }}

-- Keys are matched by value, so only the new ones are hashed. Of a key's rows, the one with the least values is kept.
-- step: insert modifies=target counts=inserted
INSERT INTO {{ .Target }} ({{ include "vault_written" . }}, {{ include "more_columns" . }}{{ names .Columns }}){{ .Target.Overriding }}
SELECT {{ digest "s" .Key }}, {{ include "vault_now" . }}{{ include "vault_source" . }},
  {{ include "more_values" . }}{{ .Columns | each "s.{col}" | join ", " }}
FROM (
  SELECT {{ if not (cols "not key") }}DISTINCT {{ end }}{{ .Columns | each "s.{col}" | join ", " }}
  {{ with cols "not key" }}, row_number() OVER (PARTITION BY {{ comparable "s" $.Key }} ORDER BY {{ comparable "s" . }}) AS km__rank{{ end }}
  FROM {{ .Flow }} s
  {{ if not .Target.Empty }}WHERE NOT EXISTS (SELECT 1 FROM {{ include "correlated" (list .Target "t" .Key) }} WHERE {{ matches "s" "t" .Key }}){{ end }}
) s
{{ if cols "not key" }}WHERE km__rank = 1{{ end }}

-- For a KM that extends this one: further columns to fill, and their values, each followed by a comma.
-- fragment: more_columns

-- fragment: more_values
