connection: shop
table: tiny.customer
columns: {custkey: bigint, name: varchar(25), mktsegment: varchar(10), acctbal: double}
