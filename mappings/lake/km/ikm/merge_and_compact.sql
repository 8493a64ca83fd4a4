/* km
description: Merge, and then let Iceberg join the small files that many runs leave.
extends: merge
*/

-- step: compact phase=publish dialect=trino optional
ALTER TABLE {{ .Target }} EXECUTE optimize
