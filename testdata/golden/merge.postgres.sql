-- mapping merged -> dw.merged

-- apply: missing on warehouse
CREATE UNLOGGED TABLE "kmrun"."w_missing" AS
SELECT DISTINCT t."id"
FROM "dw"."merged" t
WHERE 1 = 1 AND t."id" IS NOT NULL
  AND NOT EXISTS (SELECT 1 FROM (SELECT "src"."id" AS "id", "src"."v" AS "v"
FROM "public"."src" "src") s WHERE s."id" = t."id");

-- apply: analyze on warehouse
DO 'DECLARE usual text := current_setting(''default_statistics_target''); BEGIN SET default_statistics_target = 2; ANALYZE "kmrun"."w_missing"; PERFORM set_config(''default_statistics_target'', usual, false); END';

-- apply: count_live on warehouse, only if many keys are missing
SELECT count(*) AS live FROM (SELECT 1 AS one FROM "dw"."merged" t WHERE 1 = 1 FETCH FIRST 200 ROWS ONLY) t;

-- apply: count_flow on warehouse, only if no probe counted it
SELECT count(*) AS "read" FROM (SELECT "src"."id" AS "id", "src"."v" AS "v"
FROM "public"."src" "src") f;

-- apply: count on warehouse
SELECT count(CASE WHEN km__new = 1 THEN 1 END) AS inserted, count(CASE WHEN km__new = 0 THEN 1 END) AS updated
FROM (SELECT s."id", s."v", CASE WHEN t."id" IS NULL THEN 1 ELSE 0 END AS km__new
FROM (SELECT "src"."id" AS "id", "src"."v" AS "v"
FROM "public"."src" "src") s
LEFT JOIN "dw"."merged" t ON s."id" = t."id"
WHERE t."id" IS NULL OR ((s."v" IS DISTINCT FROM t."v"))) s;

-- apply: delete on warehouse
DELETE FROM "dw"."merged" t WHERE EXISTS (SELECT 1 FROM "kmrun"."w_missing" s WHERE s."id" = t."id");

-- apply: write on warehouse
MERGE INTO "dw"."merged" t
USING (SELECT s."id", s."v", CASE WHEN t."id" IS NULL THEN 1 ELSE 0 END AS km__new
FROM (SELECT "src"."id" AS "id", "src"."v" AS "v"
FROM "public"."src" "src") s
LEFT JOIN "dw"."merged" t ON s."id" = t."id"
WHERE t."id" IS NULL OR ((s."v" IS DISTINCT FROM t."v"))) s
ON (s."id" = t."id")
WHEN MATCHED THEN UPDATE SET "v" = s."v"
WHEN NOT MATCHED THEN INSERT ("id", "v") VALUES (s."id", s."v");

-- publish: analyze on warehouse, only if the target has more than doubled
DO 'DECLARE usual text := current_setting(''default_statistics_target''); BEGIN SET default_statistics_target = 2; ANALYZE "dw"."merged" ("id"); PERFORM set_config(''default_statistics_target'', usual, false); END';

