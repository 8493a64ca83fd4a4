/* km
description: The results of merge, through an UPDATE and an INSERT.
extends: merge
*/

-- step: update before=write
{{ $updates := include "updates" . | trim }}
{{ if and $updates (not .Target.Empty) }}
UPDATE {{ .Target }} t SET {{ $updates }}
FROM {{ work "changes" }} s
WHERE s.km__new = 0 AND {{ matches "s" "t" .Key }}
{{ end }}

-- step: insert before=write
{{ if not .Target.Empty }}
INSERT INTO {{ .Target }} ({{ include "written" . }})
SELECT {{ include "values" . }} FROM {{ work "changes" }} s WHERE s.km__new = 1
{{ end }}

-- step: write skip
