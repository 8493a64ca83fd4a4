# A second source for the same hub. It runs after the register, so that a tag which both have is the register's.
source: {mapping: orders}
target: vault.hub_equipment
needs: [hub_equipment]
key: [tag]
ikm: {use: hub, hash_key: equipment_hk, source: orders}
columns: {tag: }

tests:
  - name: a known tag keeps its first load date
    runs:
      - given:
          orders: [{tag: P-101}]
      - given:
          orders: [{tag: P-101}, {tag: F-301}]
        expect:
          - {tag: P-101, load_date: 2026-01-01}
          - {tag: F-301, load_date: 2026-01-02}
