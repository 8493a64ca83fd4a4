# The log of work orders with its types, for the mappings that reuse it.
source: {file: data/orders.csv, as: log}
columns:
  site:
  order_no: {type: integer}
  tag:
  status:
  changed_at: {type: timestamp}
