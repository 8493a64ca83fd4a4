connection: erp
table: sales.orders
columns:
  order_id: {type: "NUMBER(12)", not_null: true}
  customer_id: {type: "NUMBER(10)", not_null: true}
  placed_at: {type: DATE, not_null: true}
  status: VARCHAR2(10 BYTE)
  net: NUMBER(12,2)
  tax: NUMBER(12,2)
primary_key: [order_id]
constraints:
  - {name: orders_customer, references: sales.customer, columns: [customer_id], to: [customer_id]}
