/* km
description: The results of merge, through an UPDATE and an INSERT where the database has transactions.
extends: merge
*/

-- step: update if=filled_in_steps
{{ include "update" . }}

-- step: insert before=write if=filled_in_steps
INSERT INTO {{ .Target }} ({{ include "written" . }})
SELECT {{ include "values" . }} FROM {{ include "changes" . }} s WHERE s.km__new = 1

-- step: write skip

-- step: write_at_once if=at_once replaces=delete,update,insert,revive
{{ include "one_merge" . }}
