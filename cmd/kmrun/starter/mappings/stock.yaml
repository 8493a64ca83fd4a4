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

tests:
  - name: stock is worth its current price
    given:
      s: |
        store,part_id,quantity
        north,1,4
      p:
        - {part_id: 1, name: Valve, price: 100.00, is_current: false}
        - {part_id: 1, name: Valve, price: 120.00, is_current: true}
    expect: [{store: north, part: Valve, worth: 480.00}]
