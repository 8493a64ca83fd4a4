source: {mapping: orders}
target: vault.link_order_equipment
key: [site, order_no, tag]
ikm:
  use: link
  source: orders
  hubs:
    order_hk: [site, order_no]
    equipment_hk: tag
columns: {site: , order_no: , tag: }

tests:
  - name: a repeated pair is one row, with its hubs' hash keys
    given:
      orders: [{site: north, order_no: 7, tag: P-101}, {site: north, order_no: 7, tag: P-101}]
    expect:
      - order_hk: b93f5f99968c54901b70eecb11d51d0188337b7f8572880e367702ea2610129a
        equipment_hk: 7ea539e69eff0f5dac478f71d9e899564014d0fb12e3eeedd963f9fc8fa61383
