{source: {journal: plugged}, target: dw.plugged, key: id}
