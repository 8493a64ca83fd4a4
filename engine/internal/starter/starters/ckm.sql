/* km
description: Check the rules, and refuse a flow that is suspiciously short.
extends: sql
options:
  min_rows: {type: int, default: 0, help: The fewest rows that a flow may have}
*/

-- The inherited steps record each row that breaks a rule. An assert refuses the whole flow if it gives a row.

-- step: enough_rows assert if=option:min_rows
SELECT {{ literal (print "the flow has fewer than " .Options.min_rows " rows") }}
FROM (SELECT count(*) AS n FROM {{ .Flow }} f) c WHERE n < {{ .Options.min_rows }}
