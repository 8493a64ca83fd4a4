# Keeps history: change a status in data/equipment.csv and run again to see a second version.
source: {file: data/equipment.csv}
target: dw.dim_equipment
key: [tag]
ikm:
  use: scd2
  surrogate_key: equipment_sk
  deletes: close
  # Each key's first version starts early enough for older defects to find it.
  initial_from: 2020-01-01
  backdate: every_key
columns:
  tag:
  name: {on_change: overwrite_all}
  unit: {type: integer}
  system:
  status:
  next_inspection: {type: date, on_change: overwrite}
checks:
  - {values: [running, standby, stopped], column: status}

tests:
  - name: a status makes a version, a name is mended in all, and a missing tag is closed
    runs:
      - now: 2026-01-01
        given:
          equipment: |
            tag,name,unit,system,status,next_inspection
            P1,Pmup,1,feedwater,running,2026-09-01
            V1,Valve,1,feedwater,running,
      - now: 2026-02-01
        given:
          equipment: |
            tag,name,unit,system,status,next_inspection
            P1,Pump,1,feedwater,stopped,2026-09-01
        expect: |
          tag,name,status,valid_from,valid_to,is_current
          P1,Pump,running,2020-01-01,2026-02-01,false
          P1,Pump,stopped,2026-02-01,,true
          V1,Valve,running,2020-01-01,2026-02-01,false
        counts: {updated: 1, deleted: 1}
