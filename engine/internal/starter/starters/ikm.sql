/* km
description: Update the keys that have changed, and insert the new ones.
requires: [key]
options:
  update: {type: bool, default: true, help: Write changes over the rows that are there}
indexes:
  - {columns: '{{ names .Key }}', primary: true, deferred: true}
*/

-- Creating the target, the checks, locking and the transaction come with the kind.
-- `kmrun plan MAPPING` shows the SQL, and `kmrun plan --km-context MAPPING` what these templates can read.

-- step: update counts=updated if=option:update
{{ with cols "not (key or keep or ignore)" }}
MERGE INTO {{ $.Target }} t
USING (
  SELECT {{ $.Columns | each "s.{col}" | join ", " }}
  FROM {{ $.Flow }} s JOIN {{ $.Target }} t ON {{ matches "s" "t" $.Key }}
  WHERE {{ differs "s" "t" . }}
) s ON ({{ matches "s" "t" $.Key }})
WHEN MATCHED THEN UPDATE SET {{ cols "not (key or keep)" | each "{col} = s.{col}" | join ", " }}
{{ end }}

-- step: insert counts=inserted
INSERT INTO {{ .Target }} ({{ names .Columns }})
SELECT {{ .Columns | each "s.{col}" | join ", " }}
FROM {{ .Flow }} s
WHERE NOT EXISTS (SELECT 1 FROM {{ .Target }} t WHERE {{ matches "s" "t" .Key }})
