/* km
description: Propose a type for each column of a file from all of its values. Codes, and whatever is in doubt, stay text.
invalid: "{{ if not .File }}it describes files, not tables{{ end }}"
options:
  spare_digits: {type: int, default: 4, help: Digits that a decimal has room for beyond the largest value so far}
*/

-- A number is a code if its spelling says more than its value: 00420, 12E3, or a whole +4712345678 or 555 010 199.
-- More than 18 digits without a fraction are a serial number, not an amount.
-- 3:45 without seconds may as well be minutes and seconds.
-- step: types into=columns
SELECT column_name, CASE
  WHEN own_type NOT IN ('', 'text') THEN own_type
  WHEN reads_as = 'number' THEN CASE
    WHEN own_type = 'text' OR padded > 0 OR decorated > 0 AND decimals = 0 THEN 'text'
    WHEN floating > 0 THEN CASE WHEN inexact = 0 THEN 'double' ELSE 'text' END
    WHEN decimals = 0 THEN CASE WHEN digits <= 18 THEN 'bigint' ELSE 'text' END
    WHEN digits + decimals + {{ .Options.spare_digits }} <= 18 THEN 'decimal(18,' || decimals || ')'
    WHEN digits + decimals <= 38 THEN 'decimal(38,' || decimals || ')'
    ELSE 'text' END
  WHEN reads_as = 'date' THEN CASE
    WHEN clocks = 0 THEN 'date'
    WHEN zones = 0 THEN 'timestamp'
    WHEN zones = filled THEN 'timestamptz'
    ELSE 'text' END
  WHEN reads_as = 'time' AND clocks > 0 THEN 'time'
  WHEN reads_as IN ('boolean', 'uuid') THEN reads_as
  ELSE 'text' END AS data_type
FROM {{ .Profile }}
