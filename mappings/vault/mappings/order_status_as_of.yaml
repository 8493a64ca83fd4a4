# A point-in-time query: each order's equipment, and its status at the time in the variable as_of.
source:
  query: |
    SELECT o.site, o.order_no, e.tag, s.status, s.changed_at AS since
    FROM {{ table "vault.hub_order" }} o
    JOIN {{ table "vault.link_order_equipment" }} l ON l.order_hk = o.order_hk
    JOIN {{ table "vault.hub_equipment" }} e ON e.equipment_hk = l.equipment_hk
    JOIN (
      SELECT s.*, row_number() OVER (PARTITION BY order_hk ORDER BY changed_at DESC, load_date DESC) AS age
      FROM {{ table "vault.sat_order_status" }} s
      WHERE changed_at <= CAST({{ var "as_of" }} AS timestamp)
    ) s ON s.order_hk = o.order_hk AND s.age = 1 AND NOT s.is_deleted
target: mart.order_status_as_of
key: [site, order_no, tag]
ikm: {use: merge, deletes: delete, allow_empty: true, max_deletes: unlimited}

tests:
  - name: later changes and later orders are not seen
    vars: {as_of: 2026-01-15}
    given:
      data/register.csv: [{tag: P-101}]
      data/orders.csv: |
        site,order_no,tag,status,changed_at
        north,7,P-101,open,2026-01-05 08:00:00
        north,7,P-101,on hold,2026-01-12 09:30:00
        north,7,P-101,open,2026-01-20 07:15:00
        north,8,F-301,open,2026-01-25 10:00:00
    expect: [{site: north, order_no: 7, tag: P-101, status: on hold}]
