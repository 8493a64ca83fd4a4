# A line gets its customer as of the order's day. One whose order has not arrived is rejected, and tried again by each run.
source: {connection: shop, table: lineitem, as: l, incremental: {column: updated_at}}
joins:
  - {connection: shop, table: orders, as: o, type: lookup, required: true, on: o.o_orderkey = l.l_orderkey}
  - {table: dw.dim_customer, as: c, type: lookup, required: true, on: c.customer_id = o.o_custkey, as_of: o.o_orderdate}
target: dw.fact_line
key: [order_id, line]
columns:
  order_id: l.l_orderkey
  line: l.l_linenumber
  customer_sk: c.customer_sk
  supplier_id: l.l_suppkey
  ordered: o.o_orderdate
  shipped: l.l_shipdate
  return_flag: l.l_returnflag
  status: l.l_linestatus
  quantity: l.l_quantity
  revenue: {expr: l.l_extendedprice * (1 - l.l_discount), type: "decimal(18,4)"}
checks:
  - {condition: quantity > 0, name: quantity_sign}
  - {references: dw.dim_supplier, columns: [supplier_id]}
  - {references: dw.dim_date, columns: [shipped], to: [day]}
ckm: {max_errors: 10, recycle: true}
