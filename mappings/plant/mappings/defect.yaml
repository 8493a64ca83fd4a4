# Three rows of the file break a rule on purpose. `kmrun errors defect` shows them.
source: {file: data/defect.csv}
target: dw.defect
key: [defect_id]
ikm: merge
columns:
  defect_id: {type: integer}
  tag:
  found_on: {type: date}
  closed_on: {type: date}
  priority:
  summary:
checks:
  - not_null: [tag, found_on]
  - references: dw.dim_equipment
    columns: [tag]
    name: known_equipment
    message: No equipment has this tag
  - condition: closed_on >= found_on
    name: closed_after_found
    message: The defect was closed before it was found
  - values: [low, medium, high]
    column: priority
    name: known_priority
ckm: {max_errors: 5, recycle: true}
