package logminertest

import (
	sqldriver "database/sql/driver"
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/oracle/oracletest"
)

// flashback answers a copy, or a query for some keys or ROWIDs.
func (m *session) flashback(sql string) (*oracletest.Rows, error) {
	from := asOf.FindStringSubmatch(sql)
	t, scn := m.table(from[1]), integer(from[2])
	switch {
	case t == nil:
		return nil, oracletest.Error(942, "table or view does not exist")
	case scn < m.UndoFrom:
		return nil, oracletest.Error(1555, "snapshot too old")
	case scn < t.emptied:
		return nil, oracletest.Error(1466, "unable to read data - table definition has changed")
	}
	version := t.asOf(scn)
	var indexes []int64
	var found []Row
	for _, id := range wantedRowID.FindAllStringSubmatch(sql, -1) {
		if !strings.HasPrefix(id[2], "A7") {
			return nil, oracletest.Error(1410, "invalid ROWID")
		}
		row := version.byRowID[id[2]]
		if later := missingAsOf.FindStringSubmatch(sql); row != nil && (later == nil || t.asOf(integer(later[1])).Rows[row[0].(string)] == nil) {
			indexes, found = append(indexes, integer(id[1])), append(found, row)
		}
	}
	for _, key := range wantedKey.FindAllStringSubmatch(sql, -1) {
		if row := version.Rows[strings.ReplaceAll(key[2], "''", "'")]; row != nil {
			indexes, found = append(indexes, integer(key[1])), append(found, row)
		}
	}
	slices.Reverse(indexes)
	if strings.Contains(sql, "km_index") {
		slices.Reverse(found)
	} else if !strings.HasSuffix(sql, "1 = 0") {
		for _, row := range version.Rows {
			found = append(found, row)
		}
	}
	return project(t, selectList.FindStringSubmatch(sql)[1], found, indexes), nil
}

func project(t *Table, list string, found []Row, indexes []int64) *oracletest.Rows {
	var columns []oracletest.Column
	values := make([][]sqldriver.Value, len(found))
	for _, name := range quotedNames.FindAllStringSubmatch(list, -1) {
		at := slices.IndexFunc(t.Columns, func(c dialect.Column) bool { return dialect.ToOracleCatalog(c.Name) == name[1] })
		for i, row := range found {
			switch {
			case at < 0:
				values[i] = append(values[i], indexes[i])
			case at < len(row):
				values[i] = append(values[i], row[at])
			default:
				values[i] = append(values[i], nil)
			}
		}
		if at < 0 {
			columns = append(columns, oracletest.Column{Name: "KM_INDEX", Type: "NUMBER", Scale: -127})
		} else {
			columns = append(columns, resultColumn(t.Columns[at]))
		}
	}
	return oracletest.Result(columns, values...)
}

var modifier = regexp.MustCompile(`\([^)]*\)|^BINARY_`)

func resultColumn(c dialect.Column) oracletest.Column {
	return oracletest.Column{Name: dialect.ToOracleCatalog(c.Name), Type: modifier.ReplaceAllString(dialect.Oracle.TypeName(c.Type), ""),
		Length: max(c.Type.Length, 16), Precision: c.Type.Precision, Scale: c.Type.Scale}
}
