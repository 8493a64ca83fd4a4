# The table waits until the warehouse is quiet, and the view has every reading at once.
source: {journal: plant, table: public.reading}
target: dw.reading
key: [id]
freshness: idle
realtime_view: dw.reading_now
