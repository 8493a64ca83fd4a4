# A sale counts for the nation in which its customer lived at the time.
source: {table: dw.fact_line, as: f}
joins:
  - {table: dw.dim_date, as: d, on: d.day = f.ordered}
  - {table: dw.dim_customer, as: c, on: c.customer_sk = f.customer_sk}
group_by: [d.month, c.nation]
target: dw.sales_month
key: [month, nation]
ikm: {deletes: delete}
columns:
  month: d.month
  nation: c.nation
  lines: count(*)
  revenue: sum(f.revenue)
