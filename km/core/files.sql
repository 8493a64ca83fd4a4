-- Statements for a source that loads each of its files once.

-- When files that were loaded in different runs are read again together, a key takes its row from the last of them.
-- step: supersede_by_file counts=superseded
DELETE FROM {{ work "flow" }} WHERE km__row IN (SELECT km__row FROM {{ work "flow" }} f
WHERE EXISTS (SELECT 1 FROM {{ include "correlated" (list (work "flow") "s" .Key "km__order" "km__fault") }}
  WHERE {{ matches "s" "f" .Key }} AND s.km__order > f.km__order AND s.km__fault IS NULL))
