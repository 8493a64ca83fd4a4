# The log has several changes of one order, each with its time.
source: {mapping: orders}
target: vault.sat_order_status
key: [site, order_no]
ikm: {use: satellite, hash_key: order_hk, source: orders, effective: changed_at}
columns: {site: , order_no: , status: , changed_at: }

tests:
  - name: a late change brings back the repeat that follows it
    runs:
      - given:
          orders:
            - {site: north, order_no: 7, status: open, changed_at: 2025-03-01 00:00:00}
            - {site: north, order_no: 7, status: open, changed_at: 2025-03-09 00:00:00}
        counts: {inserted: 1, unchanged: 1}
      - given:
          orders:
            - {site: north, order_no: 7, status: on hold, changed_at: 2025-03-05 00:00:00}
        expect: |
          status,changed_at,load_date
          open,2025-03-01,2026-01-01
          on hold,2025-03-05,2026-01-02
          open,2025-03-09,2026-01-02
