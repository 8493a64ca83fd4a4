connections:
  # An embedded DuckDB file, unless WAREHOUSE_URL names a server such as postgres://user:password@host/database.
  warehouse: ${WAREHOUSE_URL:-duckdb:warehouse.duckdb}
