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

tests:
  - name: a defect waits until its equipment is known
    runs:
      - given:
          dw.dim_equipment: [{tag: P1}]
          defect: |
            defect_id,tag,found_on,closed_on,priority,summary
            1,P1,2025-12-01,,low,Drips
            2,P2,2025-12-02,,high,Runs hot
            3,P1,2025-12-03,2025-12-01,urgent,Sticks
        expect: [{defect_id: 1}]
        rejects:
          - {defect_id: 2, km_check: known_equipment}
          - {defect_id: 3, km_check: closed_after_found}
          - {defect_id: 3, km_check: known_priority}
      - given:
          dw.dim_equipment: [{tag: P1}, {tag: P2}]
          defect: [{defect_id: 3, tag: P1, found_on: 2025-12-03, closed_on: 2025-12-04, priority: high, summary: Sticks}]
        expect:
          - {defect_id: 1, summary: Drips}
          - {defect_id: 2, summary: Runs hot}
          - {defect_id: 3, summary: Sticks}
