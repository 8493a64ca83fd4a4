source: {journal: plant, table: public.defect, as: d, where: NOT d.mended}
joins:
  - {table: dw.equipment, as: e, type: lookup, required: true, on: e.id = d.equipment_id AND e.is_current}
target: dw.open_defect
key: [id]
columns:
  id: d.id
  severity:
  found_at:
  equipment: e.name
  hall:
freshness: 1s
priority: 10

tests:
  - name: a defect leaves the table when it is mended
    runs:
      - given:
          e: [{id: 1, name: Feed pump, hall: A, is_current: true}]
          d:
            - {id: 1, equipment_id: 1, severity: 2, found_at: "2026-01-05 08:00:00", mended: false}
            - {id: 2, equipment_id: 1, severity: 3, found_at: "2026-01-05 09:00:00", mended: false}
      - given:
          d: {changes: [{km_operation: update, id: 1, equipment_id: 1, severity: 2, found_at: "2026-01-05 08:00:00", mended: true}]}
        expect: [{id: 2, equipment: Feed pump, hall: A}]
