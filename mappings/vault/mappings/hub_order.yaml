source: {mapping: orders}
target: vault.hub_order
key: [site, order_no]
ikm: {use: hub, hash_key: order_hk, source: orders}
columns: {site: , order_no: }
