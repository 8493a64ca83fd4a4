UPDATE customer SET c_mktsegment = 'BUILDING', c_nationkey = 8 WHERE c_custkey % 10 = 2;
DELETE FROM customer WHERE c_custkey = 3;
UPDATE supplier SET s_nationkey = 8 WHERE s_suppkey = 1;

-- Order 1 is placed again, by a customer who has just moved. One of its lines has a bad quantity.
INSERT INTO orders SELECT * REPLACE (9001 AS o_orderkey, 2 AS o_custkey, DATE '1999-01-02' AS o_orderdate) FROM orders WHERE o_orderkey = 1;
INSERT INTO lineitem SELECT * REPLACE (9001 AS l_orderkey, DATE '1999-01-02' AS updated_at) FROM lineitem WHERE l_orderkey = 1;
UPDATE lineitem SET l_quantity = -1 WHERE l_orderkey = 9001 AND l_linenumber = 1;

-- This line comes a day before its order.
INSERT INTO lineitem SELECT * REPLACE (9002 AS l_orderkey, DATE '1999-01-01' AS updated_at) FROM lineitem WHERE l_orderkey = 2;
