# Keeps every version of a part. Change a price in data/part.csv, run again, and look at dw.part.
source: {file: data/part.csv}
target: dw.part
key: [part_id]
ikm: scd2
columns:
  part_id: {type: integer}
  name:
  price: {type: "decimal(10,2)"}
checks:
  - {condition: price >= 0, name: price_sign, message: A price cannot be negative}

# `kmrun test` runs these in a scratch area.
tests:
  - name: a new price opens a version
    runs:
      - now: 2026-01-01
        given:
          part: [{part_id: 1, name: Valve, price: 120.00}]
      - now: 2026-02-01
        given:
          part: [{part_id: 1, name: Valve, price: 125.00}]
        expect:
          - {part_id: 1, price: 120.00, valid_from: 2026-01-01, valid_to: 2026-02-01}
          - {part_id: 1, price: 125.00, valid_from: 2026-02-01, valid_to: null}
  - name: a negative price stops the load
    given:
      part: [{part_id: 1, name: Valve, price: 120.00}, {part_id: 2, name: Seal, price: -1}]
    fails: price_sign
    expect: []
    rejects: [{part_id: 2, km_check: price_sign}]
