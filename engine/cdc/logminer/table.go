package logminer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/cdc/logminer/sqlredo"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver/wire"
)

// catalogName is a table's name as redo has it.
type catalogName struct{ owner, name string }

// table is a captured table during one round.
type table struct {
	cdc.Table
	index   int
	catalog catalogName
	places  map[string]int // of the columns, by their names in redo
	key     []int
	// since is the SCN at which it joined the journal.
	since int64

	// hasLOBs means that some values are stored out of line, and so never logged with their row. The journal may have
	// none of them, which capturesLOBs tells.
	hasLOBs, capturesLOBs bool
	// cascades means that truncating another table can empty it.
	cascades bool
	altered  time.Time

	out *wire.Writer
	// recopied means that its subscribers take a new copy after this round.
	recopied, undoIsGone bool
	wanted               []wanted

	before, after []sqlredo.Value
	old, row      [][]byte
}

func newTable(index int, captured cdc.Table) (*table, error) {
	count := len(captured.Columns)
	t := &table{
		Table: captured, index: index, places: make(map[string]int, count),
		catalog: catalogName{dialect.ToOracleCatalog(captured.Name.Schema), dialect.ToOracleCatalog(captured.Name.Name)},
		before:  make([]sqlredo.Value, count), after: make([]sqlredo.Value, count), old: make([][]byte, count), row: make([][]byte, count),
	}
	for i, column := range captured.Columns {
		if t.places[dialect.ToOracleCatalog(column.Name)] = i; slices.Contains(captured.Key, column.Name) {
			t.key = append(t.key, i)
		}
	}
	if len(t.key) == 0 || len(t.key) != len(captured.Key) {
		return nil, fmt.Errorf("the key of %s is not captured", t.Name)
	}
	return t, nil
}

var (
	errUnsupported = errors.New("LogMiner does not support it")
	errNoKey       = errors.New("the redo lacks its key, so the table had no supplemental logging")
)

// encode makes a record of a change.
func (t *table) encode(buffer record, row *minedRow, s *sqlredo.Statement) record {
	r := newRecord(buffer, row, t.index)
	if row.undoes {
		r.mark(undoes)
		return r
	}
	if err := t.parse(row, s); err != nil {
		r.mark(unreadable)
		return append(r, err.Error()...)
	}
	if r.mark(t.fill(s)); row.status != "" && !r.is(idle) {
		r.mark(partial)
	}
	for _, place := range t.key {
		if t.after[place].Text == "" || s.Verb == sqlredo.Update && t.before[place].Text == "" {
			r.mark(unreadable)
			return append(r, errNoKey.Error()...)
		}
		if s.Verb == sqlredo.Update && t.before[place] != t.after[place] {
			r.mark(movesKey)
		}
	}
	for i := 0; i < len(t.before) && r.is(movesKey); i++ {
		r = r.withField(t.before[i].Text)
	}
	for i := range t.after {
		r = r.withField(t.after[i].Text)
	}
	return r
}

func (t *table) parse(row *minedRow, s *sqlredo.Statement) (err error) {
	switch row.operation {
	case opUnsupported:
		err = errUnsupported
	case opInsert, opUpdate, opDelete:
		err = s.Parse(row.sql)
		if err == nil && row.status != "" && !t.hasLOBs {
			err = sqlredo.ErrMismatch
		}
	default:
		err = s.ParseLocator(row.sql)
	}
	if err != nil && row.status != "" {
		return fmt.Errorf("%w (%s)", err, row.status)
	}
	return err
}

// fill sets before and after from a statement. A delete has its row in both.
func (t *table) fill(s *sqlredo.Statement) (found flags) {
	clear(t.before)
	_, spoilt := t.place(s.Where, t.before)
	copy(t.after, t.before)
	written, unusable := t.place(s.Set, t.after)
	switch {
	case s.Verb == sqlredo.Delete:
		return 0
	case written == 0 && s.Verb != sqlredo.Insert:
		return idle
	case t.capturesLOBs || spoilt || unusable:
		return partial
	}
	for i := range t.after {
		switch form := t.after[i].Form; {
		case form == sqlredo.Unknown:
			found = short
		// A column that was added with a default has no value in the older rows.
		case found == short, form == sqlredo.Null && t.Columns[i].NotNull:
			return partial
		}
	}
	return found
}

// place copies the captured columns' values into a row, and leaves unknown those that it cannot use.
func (t *table) place(pairs []sqlredo.Pair, row []sqlredo.Value) (count int, unusable bool) {
	for i := range pairs {
		at, captured := t.places[pairs[i].Column]
		if !captured {
			continue
		}
		count++
		row[at] = pairs[i].Value
		if form := row[at].Form; form != sqlredo.Null && form != formOf(t.Columns[at].Type.Kind) {
			row[at], unusable = sqlredo.Value{}, true
		}
	}
	return count, unusable
}

func formOf(kind dialect.Kind) sqlredo.Form {
	switch kind {
	case dialect.Binary:
		return sqlredo.Hex
	case dialect.Date, dialect.Timestamp, dialect.TimestampTZ:
		return sqlredo.Time
	case dialect.Interval:
		return sqlredo.Span
	default:
		return sqlredo.Plain
	}
}

// split reads a record's body. Old is the row whose key it frees, and row the one that it writes; either may be nil.
func (t *table) split(r record) (old, row [][]byte) {
	body := r.body()
	if r.is(movesKey) || r.operation() == opDelete {
		old, body = t.old, splitFields(body, t.old)
	}
	if r.operation() != opDelete {
		row = t.row
		splitFields(body, row)
	}
	return old, row
}

// appendKey gives bytes that are equal only for the same key of the same table.
func (t *table) appendKey(to []byte, fields [][]byte) []byte {
	to = append(to, byte(t.index), byte(t.index>>8))
	for _, place := range t.key {
		to = record(to).withField(string(fields[place]))
	}
	return to
}
