UPDATE lineitem SET l_quantity = 17, updated_at = DATE '1999-01-03' WHERE l_quantity < 0;

-- The late order dates from before its customer's move.
INSERT INTO orders SELECT * REPLACE (9002 AS o_orderkey, 2 AS o_custkey, DATE '1999-01-01' AS o_orderdate) FROM orders WHERE o_orderkey = 2;
