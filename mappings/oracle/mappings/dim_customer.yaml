# A version for each transaction that changes a customer. A new credit limit only corrects the current one.
source: {journal: sales, table: sales.customer}
target: dw.dim_customer
key: [customer_id]
ikm: {use: scd2, surrogate_key: customer_sk}
columns:
  customer_id:
  name:
  country: {type: varchar(2)}
  credit_limit: {on_change: overwrite}

tests:
  - name: a move opens a version, and a new limit does not
    runs:
      - given:
          customer: [{customer_id: 1, name: Nordic Valves, country: "NO", credit_limit: 5000}]
      - given:
          customer: {changes: [{km_operation: update, customer_id: 1, name: Nordic Valves, country: SE, credit_limit: 5000}]}
      - given:
          customer: {changes: [{km_operation: update, customer_id: 1, name: Nordic Valves, country: SE, credit_limit: 8000}]}
        expect:
          - {country: "NO", credit_limit: 5000, is_current: false}
          - {country: SE, credit_limit: 8000, is_current: true}
