-- Pieces that the IKMs hub, link and satellite share. In them t is a row of the target, and s a row to insert.

-- Not blank if the mapping fills the record source itself.
-- fragment: vault_own_source
{{ range .Columns }}{{ if eq (lower .Name) (lower $.Options.record_source) }}{{ .OnChange }}{{ if .Key }}key{{ end }}{{ end }}{{ end }}

-- The columns that every vault table has, and their values.
-- fragment: vault_written
{{ names (column .Options.hash_key) (column .Options.load_date) }}{{ if not (include "vault_own_source" .) }}, {{ column .Options.record_source }}{{ end }}

-- fragment: vault_source
{{ if not (include "vault_own_source" .) }}, {{ literal (or .Options.source .Mapping) }}{{ end }}

-- fragment: vault_now
{{ typed (column .Options.load_date) .Clock }}

-- A hash key depends on the order of its columns. Says what is wrong if a hub or a link lists .These in another order.
-- fragment: vault_misordered
{{ if gt (len .These) 1 }}
{{ $mine := list }}{{ range .These }}{{ $mine = append $mine (lower .Name) }}{{ end }}
{{ $rival := "" }}
{{ range .Context.Mappings }}{{ if and (eq (len .Key) (len $mine)) (eq .IKM "hub" "link") }}
  {{ $theirs := list }}{{ range .Key }}{{ $theirs = append $theirs (lower .) }}{{ end }}
  {{ if and (ne (toJson $mine) (toJson $theirs)) (eq (toJson (sortAlpha $mine)) (toJson (sortAlpha $theirs))) }}{{ $rival = . }}{{ end }}
{{ end }}{{ end }}
{{ with $rival }}[{{ join ", " $mine }}] would get another hash than the key of mapping {{ .Name }}, [{{ join ", " .Key }}]; list the columns in the same order{{ end }}
{{ end }}

-- Rows that other tools or other options wrote must have the hashes that this mapping would give them.
-- fragment: vault_adopt
{{ if .Context.Adopting }}
SELECT {{ literal (print "the target has a row whose " .Hash.Name " is not the hash of its business key; list the key's columns in the order in which it was loaded, or load a new table") }}
FROM {{ .Context.Target }} t
WHERE {{ .Context.Slice }} AND (t.{{ .Hash }} IS NULL OR t.{{ .Hash }} <> {{ digest "t" .These }})
HAVING count(*) > 0
{{ end }}
