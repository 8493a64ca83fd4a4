{source: {journal: mined}, target: dw.mined, key: id}
