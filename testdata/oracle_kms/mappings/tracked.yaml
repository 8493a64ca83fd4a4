{source: {journal: tracked}, target: dw.tracked, key: id}
