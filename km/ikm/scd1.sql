/* km
description: The results of merge, through an UPDATE and an INSERT where the database has transactions.
extends: merge
shortcuts: true
*/

-- This is ODI's Incremental Update. It inherits the fragments, and the steps that find the changes and delete.

-- step: update modifies=target if=filled
{{ include "update" . }}

-- step: insert modifies=target before=write if=filled
INSERT INTO {{ .Target }} ({{ include "written" . }}){{ .Target.Overriding }}
SELECT {{ include "values" . }} FROM {{ include "changes" . }} s WHERE s.km__new = 1

-- step: write skip

-- A database without transactions still gets one MERGE, which here replaces `insert` and not `write`.
-- step: write_at_once modifies=target if=at_once,filled if_rows=any_merge_row replaces=delete,update,insert,revive,renew
{{ include "one_merge" . }}
