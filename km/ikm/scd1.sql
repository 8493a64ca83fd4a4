/* km
description: The results of merge, through an UPDATE and an INSERT.
extends: merge
*/

-- step: update if=filled
{{ include "update" . }}

-- step: insert before=write if=filled
INSERT INTO {{ .Target }} ({{ include "written" . }})
SELECT {{ include "values" . }} FROM {{ include "changes" . }} s WHERE s.km__new = 1

-- step: write skip
