/* km
description: Serve a table as rest does, and refuse a write that leaves a text column blank.
extends: rest
*/

-- A request's values print as bound parameters. Each row of an assert refuses the request, and rolls it back.

-- step: not_blank action=check assert
SELECT 'a text cannot be blank' AS message, 'not_blank' AS name
FROM {{ .Table }} t
WHERE {{ include "equal" .KeyValues }}
  AND (1 = 0{{ range .Columns }}{{ if eq .Family "text" }} OR trim({{ text "t" . }}) = ''{{ end }}{{ end }})
