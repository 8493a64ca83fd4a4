package logminertest

import (
	sqldriver "database/sql/driver"
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/kmrun/kmrun/internal/dialect"
)

func quotedName(t *Table) string { return t.Name.Quote(dialect.Oracle) }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// literal spells a value as LogMiner does under the JKM's formats.
func literal(c dialect.Column, value sqldriver.Value) string {
	spelling := dialect.Oracle.TypeName(c.Type)
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return "HEXTORAW('" + hex.EncodeToString(v) + "')"
	case float64:
		switch {
		case math.IsNaN(v):
			return "'Nan'"
		case math.IsInf(v, 0):
			return quote(strings.TrimPrefix(fmt.Sprint(v), "+"))
		}
		return strconv.FormatFloat(v, 'E', 16, 64)
	case time.Time:
		return timeLiteral(v, spelling)
	}
	switch text := value.(string); {
	case c.Type.Kind == dialect.Decimal && (strings.HasPrefix(text, "0.") || strings.HasPrefix(text, "-0.")):
		return quote(strings.Replace(text, "0", "", 1))
	case isExtended(c): // its apostrophes are not doubled
		return "'" + text + "'"
	case strings.HasPrefix(spelling, "INTERVAL DAY"):
		return "TO_DSINTERVAL('" + text + "')"
	case strings.HasPrefix(spelling, "INTERVAL YEAR"): // godror signs both parts
		return "TO_YMINTERVAL('" + strings.Replace(text, "--", "-", 1) + "')"
	case strings.HasPrefix(spelling, "NVARCHAR2"):
		var units strings.Builder
		for _, unit := range utf16.Encode([]rune(text)) {
			fmt.Fprintf(&units, `\%04X`, unit)
		}
		return "UNISTR('" + units.String() + "')"
	default:
		return quote(text)
	}
}

func timeLiteral(at time.Time, spelling string) string {
	sign := " "
	if at.Year() < 0 {
		sign = ""
	}
	switch text := sign + at.Format(time.DateTime); {
	case spelling == "DATE":
		return "TO_DATE('" + text + "', 'SYYYY-MM-DD HH24:MI:SS')"
	case strings.HasSuffix(spelling, "LOCAL TIME ZONE"):
		return "TO_TIMESTAMP_TZ('" + sign + at.UTC().Format(time.DateTime+".000000000") + "')"
	case strings.HasSuffix(spelling, "TIME ZONE"):
		return "TO_TIMESTAMP_TZ('" + text + at.Format(".000000000 -07:00") + "')"
	default:
		return "TO_TIMESTAMP('" + text + at.Format(".000000000") + "')"
	}
}

func insertSQL(t *Table, row Row) string {
	var values []string
	for i, c := range t.Columns {
		values = append(values, literal(c, row[i]))
		if row[i] != nil && followsRow(c, row[i]) {
			values[i] = map[bool]string{true: "EMPTY_BLOB()", false: "EMPTY_CLOB()"}[c.Type.Kind == dialect.Binary]
		}
	}
	return fmt.Sprintf("insert into %s(%s) values (%s);", quotedName(t), strings.ReplaceAll(dialect.QuoteNames(dialect.Oracle, t.Columns), ", ", ","), strings.Join(values, ","))
}

// where has the old values that the table logs: all but its LOBs', or with no supplemental logging only those given.
func where(t *Table, row Row, changed []int) string {
	var terms []string
	for i, c := range t.Columns {
		if !isLOB(c) && (t.Logged || slices.Contains(changed, i)) {
			terms = append(terms, dialect.Oracle.Ident(c.Name)+strings.Replace(" = "+literal(c, row[i]), " = NULL", " IS NULL", 1))
		}
	}
	if terms == nil {
		return ""
	}
	return " where " + strings.Join(terms, " and ")
}

func updateSQL(t *Table, before, after Row, changed []int) string {
	var terms []string
	for _, i := range changed {
		terms = append(terms, dialect.Oracle.Ident(t.Columns[i].Name)+" = "+literal(t.Columns[i], after[i]))
	}
	return "update " + quotedName(t) + " set " + strings.Join(terms, ", ") + where(t, before, changed) + ";"
}

// logChange writes a row's own columns first, with no ROWID if LOBs follow, and then each LOB.
func (tx *Tx) logChange(c change) {
	t, e := c.table, &entry{table: c.table, rowID: c.rowID}
	var plain, lobs []int
	for i := range c.after {
		switch {
		case c.before == nil && c.after[i] == nil, c.before != nil && reflect.DeepEqual(c.before[i], c.after[i]):
		case followsRow(t.Columns[i], c.after[i]):
			lobs = append(lobs, i)
		default:
			plain = append(plain, i)
		}
	}
	if lobs != nil {
		e.rowID = NoRowID
	}
	form, stored := tx.server.lobForm(), t.stored(c.rowID, c.before)
	switch {
	case c.before == nil:
		e.operation, e.sql = 1, insertSQL(t, c.after)
	case c.after == nil:
		e.operation, e.sql = 2, "delete from "+quotedName(t)+where(t, stored, []int{0})+";"
	case plain != nil:
		e.operation, e.sql = 3, updateSQL(t, stored, c.after, plain)
	case lobs == nil, form == NoLocator:
		e.operation, e.sql = 3, updateSQL(t, stored, c.after, []int{0})
	}
	if e.sql != "" {
		tx.log(e)
	}
	for _, i := range lobs {
		tx.logLOB(c, i, form)
	}
}

// logUndo writes one inverse for all that logChange wrote, which names the row by its ROWID alone.
func (tx *Tx) logUndo(c change) {
	e := &entry{undoes: true, table: c.table, rowID: c.rowID}
	switch {
	case c.before == nil:
		e.operation, e.sql = 2, "delete from "+quotedName(c.table)+";"
	case c.after == nil:
		e.operation, e.sql = 1, insertSQL(c.table, c.before)
	default:
		e.operation, e.sql = 3, fmt.Sprintf("update %s set %s = %s;", quotedName(c.table), dialect.Oracle.Ident(c.table.Columns[0].Name), literal(c.table.Columns[0], c.before[0]))
	}
	tx.log(e)
}

// pieces cuts a statement every 4,000 bytes, even inside a character.
func pieces(sql string) [][]byte {
	if sql == "" {
		return [][]byte{nil}
	}
	return slices.Collect(slices.Chunk([]byte(sql), 4000))
}
