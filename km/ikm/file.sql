/* km
description: Write the flow to a CSV, JSON Lines, Parquet or xlsx file, which appears whole or not at all.
options:
  append: {type: bool, help: Keep the rows that the file has}
writes: file
removes: '{{ not .Options.append }}'
repeatable: false
streams: '{{ not .Key }}'
grain: '{{ if .Journal }}any{{ else }}key{{ end }}'
invalid: >-
  {{ if and .Reload (not .Target.Empty) }}reading everything again would double the rows in the file; move the file away first{{ end }}
*/

-- Here pipe=target writes a temporary file, which takes the target's name at the commit. A journal's rows stay in the
-- order of the log.
-- step: write pipe=target counts=inserted
SELECT {{ names .Columns }} FROM {{ .Flow }} s
{{ if and .Key (not .Journal) }}ORDER BY {{ comparable "s" .Key }}{{ end }}
