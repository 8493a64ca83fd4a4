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
