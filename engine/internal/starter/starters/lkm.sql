/* km
description: Copy a table, a query or a file into a work table.
*/

-- An LKM makes .Work and fills it. .Source reads the rows where they are, and .Origin says where that is.

-- step: create
CREATE {{ .Dialect.WorkTable }} {{ .Work }} ({{ .Columns | each "{col} {type}" | join ", " }})

-- step: copy on=source pipe=rows
{{ .Source }}

-- step: analyze
{{ include "analyze" (dict "Table" .Work) }}
