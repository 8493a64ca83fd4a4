# A new segment or nation opens a version. The balance changes too often for that.
source: {connection: shop, table: customer, as: c}
joins:
  - {connection: shop, table: nation, as: n, type: lookup, required: true, on: n.n_nationkey = c.c_nationkey}
  - {connection: shop, table: region, as: r, type: lookup, required: true, on: r.r_regionkey = n.n_regionkey}
target: dw.dim_customer
key: [customer_id]
ikm: {use: scd2, deletes: close, surrogate_key: customer_sk, initial_from: 1992-01-01}
columns:
  customer_id: c.c_custkey
  name: {expr: c.c_name, on_change: overwrite_all}
  segment: c.c_mktsegment
  nation: n.n_name
  region: r.r_name
  balance: {expr: c.c_acctbal, on_change: overwrite}
checks:
  - {values: [AUTOMOBILE, BUILDING, FURNITURE, HOUSEHOLD, MACHINERY], column: segment}
