# A journal gives only the rows that changed, so totals are computed over the table that it keeps up to date.
source: {table: dw.fact_order, as: f}
target: dw.customer_sales
key: [customer_id]
ikm: {use: merge, deletes: delete}
group_by: [f.customer_id]
columns:
  customer_id:
  orders: {expr: count(*), type: bigint}
  gross: {expr: sum(f.gross), type: "decimal(18,2)"}

tests:
  - name: a customer whose last order has gone leaves the totals
    runs:
      - given:
          f: [{customer_id: 1, gross: 10.00}, {customer_id: 1, gross: 2.50}, {customer_id: 2, gross: 7.00}]
      - given:
          f: [{customer_id: 1, gross: 10.00}, {customer_id: 1, gross: 2.50}]
        expect: [{customer_id: 1, orders: 2, gross: 12.50}]
