connection: erp
table: app.part
columns: {id: NUMBER(10), name: VARCHAR2(40), price: "NUMBER(12,2)", made: DATE, notes: CLOB}
primary_key: [id]
