-- Part of IKM scd2: the placeholders that the lookups of other mappings add.

-- step: add_placeholders modifies=target phase=infer counts=inserted
{{ include "add_placeholders" . }}

-- step: placeholder_numbers modifies=state:numbers phase=infer if=numbered
{{ include "keep_highest" (list . (include "highest" .)) }}

-- A placeholder becomes its key's first version, so the steps that follow find nothing to change for that row.
-- step: fill_placeholders modifies=target counts=updated if=filled,has_placeholders
{{ include "fill_placeholders" (list . (include "first_rows" .)) }}

-- fragment: first_rows
(SELECT * FROM (
  SELECT s.*, row_number() OVER (PARTITION BY {{ comparable "s" .Key }}
    {{ if .Options.effective }}ORDER BY s.{{ .Options.effective }}{{ else if .Journal }}ORDER BY s.{{ .Journal.Position }}{{ else }}{{ .Dialect.AnyOrder }}{{ end }}) AS km__rank
  FROM {{ .Flow }} s
  WHERE {{ include "delete_marker" . }} = 0{{ if include "by_journal" . }} AND s.{{ .Journal.Gone }} = 0{{ end }}
) s WHERE km__rank = 1)
