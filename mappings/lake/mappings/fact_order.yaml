source: {connection: shop, table: tiny.orders, as: o, incremental: {column: orderkey, lookback: 0}}
joins:
  - {table: dw.dim_customer, as: c, type: lookup, required: true, on: c.customer_id = o.custkey, as_of: o.orderdate}
target:
  table: dw.fact_order
  partitioning: [year(ordered_on)]
  properties: {format: PARQUET}
key: [order_id]
ikm: merge_and_compact
columns:
  order_id: o.orderkey
  ordered_on: o.orderdate
  customer_sk: c.customer_sk
  total: {expr: o.totalprice, type: "decimal(12,2)"}
tests:
  - name: an order belongs to the version of its day
    given:
      o: [{orderkey: 7, custkey: 1, orderdate: 2026-01-15, totalprice: 99.9}]
      c:
        columns: {customer_sk: bigint, customer_id: bigint, valid_from: timestamptz, valid_to: timestamptz}
        rows: |
          customer_sk,customer_id,valid_from,valid_to
          1,1,1990-01-01,2026-02-01
          3,1,2026-02-01,
    expect: [{order_id: 7, customer_sk: 1, total: 99.90}]
