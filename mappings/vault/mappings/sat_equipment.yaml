# The register is a snapshot: change a state in data/register.csv, or take out a line, and run again.
source: {file: data/register.csv}
target: vault.sat_equipment
key: [tag]
ikm: {use: satellite, hash_key: equipment_hk, source: register, deletes: flag}
columns: {tag: , name: , state: }

# The current view: each key's newest row, unless that is a delete.
after: |
  CREATE OR REPLACE VIEW {{ table "vault.equipment_now" }} AS
  SELECT equipment_hk, tag, name, state, load_date
  FROM (
    SELECT s.*, row_number() OVER (PARTITION BY equipment_hk ORDER BY load_date DESC) AS age
    FROM {{ table "vault.sat_equipment" }} s
  ) s
  WHERE age = 1 AND NOT is_deleted

tests:
  - name: a state that returns and a tag that leaves are both rows
    runs:
      - given:
          register: [{tag: P, name: Pump, state: running}, {tag: V, name: Valve, state: running}]
      - given:
          register: [{tag: P, name: Pump, state: stopped}, {tag: V, name: Valve, state: running}]
      - given:
          register: [{tag: P, name: Pump, state: running}]
        expect: |
          tag,load_date,state,is_deleted
          P,2026-01-01,running,false
          P,2026-01-02,stopped,false
          P,2026-01-03,running,false
          V,2026-01-01,running,false
          V,2026-01-03,,true
