-- pgbench's history has no key, without which no journal takes it.
{{ define "bank setup" }}
ALTER TABLE pgbench_history ADD hid bigserial PRIMARY KEY;
{{ end }}

-- The four writes of pgbench's own transaction, without its round trips. No delta is 0, so each changes its rows.
{{ define "bank backlog" }}
SELECT setseed(0);
DO $$
DECLARE account integer; teller integer; branch integer; amount integer;
BEGIN
  FOR i IN 1..{{ .Rows }} / 4 LOOP
    account := 1 + floor(random() * 100000 * {{ .Scale }});
    teller := 1 + floor(random() * 10 * {{ .Scale }});
    branch := 1 + floor(random() * {{ .Scale }});
    amount := 2 * floor(random() * 5000) - 4999;
    UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = account;
    UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
    UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
    INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (teller, branch, account, amount, now());
    COMMIT;
  END LOOP;
END $$;
{{ end }}

{{ define "one transaction" }}
UPDATE pgbench_accounts SET abalance = abalance + aid WHERE aid <= {{ .Rows }};
{{ end }}

{{ define "customer setup" }}
CREATE SCHEMA src;
{{ template "extract" . }}
ALTER TABLE src.{{ .Day }} SET SCHEMA public;
{{ end }}

{{ define "customer backlog" }}
DO $$
BEGIN
  FOR i IN 1..{{ .Rows }} BY 4 LOOP
    UPDATE day1 SET score = score + 1 WHERE id BETWEEN i AND i + 3;
    COMMIT;
  END LOOP;
END $$;
{{ end }}

-- Only the subscriber sees the table drained, whose one row ends the backlog.
{{ define "publish" }}
CREATE TABLE drained (at timestamptz);
CREATE PUBLICATION native FOR TABLE drained{{ range . }}, {{ .Name }}{{ end }};
{{ end }}

-- A slot that nobody reads marks the backlog's start, and each turn reads copies of it.
{{ define "keep backlog" }}
CREATE TABLE readers AS SELECT slot_name FROM pg_replication_slots UNION SELECT 'native';
SELECT pg_copy_logical_replication_slot(slot_name, 'kept') FROM pg_replication_slots;
SELECT pg_create_logical_replication_slot('kept', 'pgoutput') WHERE NOT EXISTS (SELECT FROM pg_replication_slots);
SET synchronous_commit = off;
{{ . }}
RESET synchronous_commit;
INSERT INTO drained VALUES (now());
{{ end }}

{{ define "rewind" }}
SELECT pg_terminate_backend(active_pid, 10000) FROM pg_replication_slots WHERE active;
SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name <> 'kept';
SELECT pg_copy_logical_replication_slot('kept', slot_name) FROM readers;
{{ end }}

{{ define "subscribe" }}
CREATE SUBSCRIPTION native CONNECTION '{{ . }}' PUBLICATION native WITH (enabled = false, create_slot = false, copy_data = false);
{{ end }}

-- The wait commits as it goes, since a held snapshot would keep the subscriber from pruning the rows that it updates.
{{ define "replicate" }}
ALTER SUBSCRIPTION native ENABLE;
SET statement_timeout = '30min';
DO $$
BEGIN
  WHILE NOT EXISTS (SELECT FROM drained) LOOP
    PERFORM pg_sleep(0.005);
    COMMIT;
  END LOOP;
END $$;
ALTER SUBSCRIPTION native DISABLE;
{{ end }}

-- A database with a subscription cannot be dropped.
{{ define "unsubscribe" }}
SELECT 'ALTER SUBSCRIPTION native DISABLE', 'ALTER SUBSCRIPTION native SET (slot_name = NONE)', 'DROP SUBSCRIPTION native'
FROM pg_subscription \gexec
{{ end }}
