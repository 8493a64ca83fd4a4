connection: shop
table: tiny.orders
columns: {orderkey: bigint, custkey: bigint, orderdate: date, totalprice: double}
