source:
  query: SELECT CAST(d AS date) AS day FROM generate_series(DATE '1992-01-01', DATE '1999-12-31', INTERVAL '1 day') g(d)
target: dw.dim_date
key: [day]
columns:
  day:
  year: CAST(extract(year FROM day) AS integer)
  month: CAST(date_trunc('month', day) AS date)
