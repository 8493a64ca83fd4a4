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

tests:
  # dw.dim_equipment is not given, but its file is, so mapping dim_equipment runs first.
  - name: a defect gets the equipment as it was on the day, and the dose of its repair
    runs:
      - now: 2026-01-01
        given:
          data/equipment.csv: [{tag: P1, name: Pump, unit: 1, system: feedwater, status: running, next_inspection: null}]
      - now: 2026-02-01
        given:
          data/equipment.csv: [{tag: P1, name: Pump, unit: 1, system: feedwater, status: stopped}]
          dw.defect:
            - {defect_id: 1, tag: P1, found_on: 2026-01-10, closed_on: 2026-01-13, priority: low}
            - {defect_id: 2, tag: P1, found_on: 2026-02-01, priority: high}
          dw.dose_reading:
            - {badge: "00412", defect_id: 1, dose_msv: 0.1}
            - {badge: "00412", defect_id: 1, dose_msv: 0.25}
        expect:
          - {defect_id: 1, equipment_sk: 1, days_to_close: 3, badges: 1, dose_msv: 0.35}
          - {defect_id: 2, equipment_sk: 2, days_to_close: null, badges: 0, dose_msv: 0}
