# A Data Vault of equipment and the work orders on it, from two systems. All the data is made up.
connections:
  warehouse: ${WAREHOUSE_URL:-duckdb:warehouse.duckdb}
vars:
  as_of: 2026-02-01   # kmrun run order_status_as_of --var as_of=2026-01-15
services:
  equipment: {table: vault.equipment_now, key: tag}
  order_status: vault.sat_order_status
