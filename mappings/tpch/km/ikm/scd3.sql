/* km
description: Merge, and keep the value that one column had before its last change.
extends: merge
options:
  remember: {type: column, required: true, help: The column whose last value stays in previous_COLUMN}
adds:
  - {name: 'previous_{{ .Options.remember.Name }}', type: '{{ .Options.remember.Type }}'}
test_options: {remember: v}
*/

-- step: remember before=write
{{ $c := .Options.remember }}
UPDATE {{ .Target }} t SET {{ column (print "previous_" $c.Name) }} = t.{{ $c }}
FROM {{ .Flow }} s WHERE {{ matches "s" "t" .Key }} AND {{ differs "s" "t" $c }}
