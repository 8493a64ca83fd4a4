CREATE TABLE equipment (id integer PRIMARY KEY, name text NOT NULL, hall text NOT NULL, manual text);
CREATE TABLE defect (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, equipment_id integer NOT NULL REFERENCES equipment,
  severity integer NOT NULL, found_at timestamptz NOT NULL DEFAULT now(), mended boolean NOT NULL DEFAULT false);
CREATE TABLE reading (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, equipment_id integer NOT NULL,
  microsieverts numeric(10,3) NOT NULL, taken_at timestamptz NOT NULL DEFAULT now());

INSERT INTO equipment VALUES (1, 'Feed pump', 'A', NULL), (2, 'Condenser', 'B', NULL);
INSERT INTO defect (equipment_id, severity) VALUES (1, 2);
INSERT INTO reading (equipment_id, microsieverts) VALUES (1, 0.12), (2, 0.31);
