/* km
description: Stream a table or a query from another server into a work table.
streams: true
*/

-- step: create
CREATE {{ .Dialect.WorkTable }} {{ .Work }} ({{ .Columns | each "{col} {type}" | join ", " }})

-- step: copy on=source pipe=rows
{{ .Source }}

-- step: analyze
{{ include "analyze" (dict "Table" .Work "Dialect" .Dialect) }}
