# It may wait ten minutes, unless a defect needs it sooner.
source: {journal: plant, table: public.equipment}
target: dw.equipment
key: [id]
ikm: scd2
freshness: 10m
