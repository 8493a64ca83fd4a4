# Reads dw.part, so it runs after the mapping that writes it. With a key, rows are merged.
source: {file: data/stock.csv, as: s}
joins:
  - table: dw.part
    as: p
    type: lookup
    required: true
    on: p.part_id = cast(s.part_id as integer) and p.is_current
target: dw.stock
key: [store, part_id]
columns:
  store: s.store
  part_id: {expr: s.part_id, type: integer}
  part: p.name
  quantity: {expr: s.quantity, type: integer}
  worth: {expr: p.price * cast(s.quantity as integer), type: "decimal(12,2)"}
