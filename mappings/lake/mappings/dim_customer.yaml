source: {connection: shop, table: tiny.customer}
target:
  table: dw.dim_customer
  # Each run compares with the open versions, and so reads one partition.
  partitioning: [is_current]
key: [customer_id]
ikm: {use: scd2, deletes: close, surrogate_key: customer_sk, initial_from: 1990-01-01}
columns:
  customer_id: custkey
  name:
  segment: mktsegment
  balance: {expr: acctbal, type: "decimal(12,2)", on_change: overwrite}
checks:
  - not_null: [name]
tests:
  - name: a new segment opens a version, and a new balance does not
    runs:
      - given:
          customer:
            - {custkey: 1, name: Ada, mktsegment: BUILDING, acctbal: 10.5}
            - {custkey: 2, name: Bo, mktsegment: MACHINERY, acctbal: 0}
      - now: 2026-02-01
        given:
          customer:
            - {custkey: 1, name: Ada, mktsegment: FURNITURE, acctbal: 10.5}
            - {custkey: 2, name: Bo, mktsegment: MACHINERY, acctbal: 7.25}
        expect: |
          customer_sk,customer_id,segment,balance,valid_to
          1,1,BUILDING,10.50,2026-02-01
          2,2,MACHINERY,7.25,
          3,1,FURNITURE,10.50,
