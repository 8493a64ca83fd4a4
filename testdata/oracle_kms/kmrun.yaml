# A project that is only planned, so that a grammar can parse what each of Oracle's own KMs renders.
connections:
  warehouse: oracle://etl@warehouse.invalid/dw
  erp: oracle://etl@erp.invalid/erp
journals:
  mined: {connection: erp, jkm: logminer, tables: [app.part]}
  tracked: {connection: erp, jkm: {use: logminer, dictionary: redo}, tables: [app.part]}
  plugged: {connection: erp, jkm: {use: logminer, mine_in: pdb, time_zone: Europe/Oslo}, tables: [app.part]}
