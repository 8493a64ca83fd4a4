# TPC-H's customers and orders, from Trino's own tpch catalog into Iceberg tables. docs/trino.md explains it.
connections:
  warehouse: ${LAKE_URL:-trino://kmrun@localhost:8080/iceberg}
  # Another catalog of the same server, so no row passes through kmrun.
  shop: ${SHOP_URL:-trino://kmrun@localhost:8080/tpch}
  # A DuckDB file will do while all runs are on one machine. Beyond that, use PostgreSQL.
  control: ${STATE_URL:-duckdb:state.duckdb}
state: control
