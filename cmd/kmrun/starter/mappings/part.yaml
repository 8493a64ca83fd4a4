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
