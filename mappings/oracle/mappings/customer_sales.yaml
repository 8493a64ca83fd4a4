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
