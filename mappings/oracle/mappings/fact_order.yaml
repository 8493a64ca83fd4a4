# An order that is cancelled leaves the filter, and so the table.
source: {journal: sales, table: sales.orders, as: o, where: o.status <> 'CANCELLED'}
target: dw.fact_order
key: [order_id]
columns:
  order_id:
  customer_id:
  placed_at:
  gross: {expr: "o.net + coalesce(o.tax, 0)", type: "decimal(13,2)"}
checks:
  - {condition: gross >= 0, name: gross_sign, message: An order cannot be negative}
ckm: {max_errors: 1%}

tests:
  - name: an order keeps its time of day, and goes when it is cancelled
    runs:
      - given:
          o:
            - {order_id: 1, customer_id: 1, placed_at: "2026-01-05 23:59:58", status: OPEN, net: 100.10, tax: 25.03}
            - {order_id: 2, customer_id: 1, placed_at: 2026-01-06, status: OPEN, net: 40}
      - given:
          o: {changes: [{km_operation: update, order_id: 2, customer_id: 1, placed_at: 2026-01-06, status: CANCELLED, net: 40}]}
        expect: [{order_id: 1, placed_at: "2026-01-05 23:59:58", gross: 125.13}]
