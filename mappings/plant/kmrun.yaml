# A power plant's equipment, defects and dose readings as a small star schema. All the data is made up.
connections:
  warehouse: ${WAREHOUSE_URL:-duckdb:warehouse.duckdb}
vars:
  dose_alert_msv: 0.5
