connection: erp
table: sales.customer
columns:
  customer_id: {type: "NUMBER(10)", not_null: true}
  name: {type: VARCHAR2(80 CHAR), not_null: true}
  country: CHAR(2 BYTE)
  credit_limit: NUMBER(12,2)
primary_key: [customer_id]
