-- mapping merged -> dw.merged

-- apply: missing on warehouse
CREATE TABLE "kmrun"."w_missing" AS
SELECT DISTINCT t."id"
FROM "dw"."merged" t
WHERE 1 = 1 AND t."id" IS NOT NULL
  AND NOT EXISTS (SELECT 1 FROM (SELECT "src"."id" AS "id", "src"."v" AS "v"
FROM "main"."src" "src") s WHERE s."id" = t."id");

-- apply: count_live on warehouse, only if many keys are missing
SELECT count(*) AS live FROM (SELECT 1 AS one FROM "dw"."merged" t WHERE 1 = 1 FETCH FIRST 200 ROWS ONLY) t;

-- apply: count_flow on warehouse, only if no probe counted it
SELECT count(*) AS "read" FROM (SELECT "src"."id" AS "id", "src"."v" AS "v"
FROM "main"."src" "src") f;

-- apply: changes on warehouse
CREATE TABLE "kmrun"."w_changes" AS
SELECT s."id", s."v", CASE WHEN t."id" IS NULL THEN 1 ELSE 0 END AS km__new
FROM (SELECT "src"."id" AS "id", "src"."v" AS "v"
FROM "main"."src" "src") s
LEFT JOIN "dw"."merged" t ON s."id" = t."id"
WHERE t."id" IS NULL OR ((s."v" IS DISTINCT FROM t."v"));

-- apply: one_row_per_key on warehouse
SELECT 'the target has more than one row for the key ' || min(CAST(t."id" AS VARCHAR))
  || '; keep one of them, or look at the mapping''s key and ikm'
FROM "dw"."merged" t
WHERE EXISTS (SELECT 1 FROM "kmrun"."w_changes" s WHERE s."id" = t."id")
GROUP BY t."id"
HAVING count(*) > 1;

-- apply: count on warehouse
SELECT count(CASE WHEN km__new = 1 THEN 1 END) AS inserted, count(CASE WHEN km__new = 0 THEN 1 END) AS updated
FROM "kmrun"."w_changes" s;

-- apply: delete on warehouse
DELETE FROM "dw"."merged" t WHERE EXISTS (SELECT 1 FROM "kmrun"."w_missing" s WHERE s."id" = t."id");

-- apply: write on warehouse
MERGE INTO "dw"."merged" t
USING "kmrun"."w_changes" s
ON (s."id" = t."id")
WHEN MATCHED THEN UPDATE SET "v" = s."v"
WHEN NOT MATCHED THEN INSERT ("id", "v") VALUES (s."id", s."v");

