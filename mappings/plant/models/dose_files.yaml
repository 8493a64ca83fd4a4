# A file's columns are text unless something declares their types. The badge stays text, and keeps its zeros.
file: data/dose/*.csv
columns:
  read_at: timestamp
  defect_id: integer
  dose_msv: decimal(8,3)
