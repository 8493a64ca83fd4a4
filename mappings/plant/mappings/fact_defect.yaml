# One row per defect, with the equipment as it was on the day, and the dose that the repair cost.
source: {table: dw.defect, as: d}
joins:
  - {table: dw.dim_equipment, as: e, type: lookup, required: true, on: e.tag = d.tag, as_of: d.found_on}
  - {mapping: dose_by_defect, as: r, type: lookup, on: r.defect_id = d.defect_id}
target: dw.fact_defect
key: [defect_id]
columns:
  defect_id: d.defect_id
  equipment_sk: e.equipment_sk
  found_on: d.found_on
  priority: d.priority
  days_to_close: {expr: d.closed_on - d.found_on, type: integer}
  badges: {expr: "coalesce(r.badges, 0)", type: integer}
  dose_msv: {expr: "coalesce(r.dose_msv, 0)", type: "decimal(10,3)"}
