package engine_test

import (
	"slices"
	"strconv"
	"strings"
)

// version is a row of an SCD2 table. An open one ends at null, which sorts after every stamp.
type version struct {
	row
	from, to string
}

// history holds each key's versions in order.
type history map[string][]version

func (h history) lines() (rows []string) {
	for _, versions := range h {
		for _, v := range versions {
			rows = append(rows, v.line(v.from, v.to, strconv.FormatBool(v.to == null)))
		}
	}
	return rows
}

// openEnd is the value that the tests give the option open_end.
const openEnd = "9999-12-31"

// expectHistory checks that dw.t is a sound history, and that it is the wanted one.
func (f *fixture) expectHistory(want history) {
	f.Helper()
	f.expect("empty, overlapping or twice current versions", f.query(`
		SELECT * FROM (
			SELECT id, valid_from, valid_to, is_current, lead(valid_from) OVER (PARTITION BY id ORDER BY valid_from) AS next_from FROM dw.t
		) t
		WHERE valid_to <= valid_from OR next_from IS NOT NULL AND (is_current OR valid_to IS NULL OR valid_to > next_from)`), nil)
	f.expect("history", f.query("SELECT "+keyedColumns+`, CAST(valid_from AS timestamp),
		nullif(CAST(valid_to AS timestamp), TIMESTAMP '`+openEnd+"'), is_current FROM dw.t"), want.lines())
}

// expectSurrogates checks that the surrogate keys are unique, and that each earlier one still stands for the same
// values of some columns. It returns them for the next check.
func (f *fixture) expectSurrogates(earlier []string, columns string) []string {
	f.Helper()
	f.expect("surrogate keys that are NULL or repeated", f.query("SELECT sk FROM dw.t GROUP BY sk HAVING sk IS NULL OR count(*) > 1"), nil)
	now := f.query("SELECT sk, " + columns + " FROM dw.t")
	for _, old := range earlier {
		if !slices.Contains(now, old) {
			f.Fatalf("the surrogate key of %s was removed or moved:\n  %s", old, strings.Join(now, "\n  "))
		}
	}
	return now
}
