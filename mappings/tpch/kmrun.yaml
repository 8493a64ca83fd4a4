# TPC-H as a star schema, kept up to date through three days. DuckDB generates the data. For each day, with its date:
#
#   kmrun sql --connection shop - < days/1999-01-01.sql
#   kmrun run --now 1999-01-01
connections:
  shop: duckdb:shop.duckdb
  warehouse: ${WAREHOUSE_URL:-duckdb:warehouse.duckdb}
