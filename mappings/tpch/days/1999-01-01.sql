CALL dbgen(sf = 0.001);
ALTER TABLE lineitem ADD COLUMN updated_at timestamp;
UPDATE lineitem SET updated_at = l_receiptdate;
