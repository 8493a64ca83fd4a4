source: {connection: shop, table: supplier, as: s}
joins:
  - {connection: shop, table: nation, as: n, type: lookup, required: true, on: n.n_nationkey = s.s_nationkey}
target: dw.dim_supplier
key: [supplier_id]
ikm: {use: scd3, remember: nation}
columns:
  supplier_id: s.s_suppkey
  name: s.s_name
  nation: n.n_name

tests:
  - name: only a move changes the previous nation
    runs:
      - given:
          n: [{n_nationkey: 1, n_name: PERU}, {n_nationkey: 2, n_name: INDIA}]
          s: [{s_suppkey: 1, s_name: Acme, s_nationkey: 1}]
      - given:
          s: [{s_suppkey: 1, s_name: Acme, s_nationkey: 2}]
      - given:
          s: [{s_suppkey: 1, s_name: Acme Ltd, s_nationkey: 2}]
        expect: [{name: Acme Ltd, nation: INDIA, previous_nation: PERU}]
