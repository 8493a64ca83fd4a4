# It reads no journal, and is run again when its source has changed.
source: dw.open_defect
target: dw.defects_by_hall
key: [hall]
ikm: {use: merge, deletes: delete, allow_empty: true}
columns:
  hall:
  defects: count(*)
  worst: max(severity)
group_by: [hall]
freshness: 30s
