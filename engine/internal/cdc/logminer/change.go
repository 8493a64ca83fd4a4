package logminer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/cdc/logminer/sqlredo"
	"github.com/kmrun/kmrun/internal/dialect"
)

var (
	errUnsupported = errors.New("LogMiner does not support it")
	errNoKey       = errors.New("the redo lacks its key")
	errAmbiguous   = errors.New("the end of a long text in it is not certain")
)

// archiveState is the hidden column of a table with ROW ARCHIVAL. Queries see only the rows that have 0 in it.
const archiveState = "ORA_ARCHIVE_STATE"

// encode makes a record of a change.
func (t *table) encode(buffer record, row *minedRow, s *sqlredo.Statement) record {
	r := newRecord(buffer, row, t.index)
	if row.undoes {
		r.mark(undoes)
		return r
	}
	found, err := t.decode(row, s)
	switch {
	// The update that gives an inserted row its LOB may have neither a WHERE nor a ROWID.
	case row.operation == opWriteLOB, row.operation == opLocateLOB && errors.Is(err, sqlredo.ErrNoRow),
		errors.Is(err, errNoKey) && !r.rowID().known() && t.writesOnlyLOBs(s):
		r[atOperation] = byte(opWriteLOB)
		return r
	case err != nil:
		r.mark(unreadable)
		if row.status != "" {
			err = fmt.Errorf("%w (%s)", err, row.status)
		}
		return append(r, err.Error()...)
	}
	r.mark(found)
	for i := 0; i < len(t.before) && r.is(movesKey); i++ {
		r = r.withField(t.before[i].Text)
	}
	for i := range t.after {
		r = r.withField(t.after[i].Text)
	}
	return r
}

// decode sets before and after, and says what is known about them. Without an error, they have at least the key.
func (t *table) decode(row *minedRow, s *sqlredo.Statement) (found flags, err error) {
	salvaged := false
	if err = t.parse(row, s); err != nil {
		salvaged = t.hasLOBs && (row.operation == opInsert || row.operation == opUpdate) && s.Salvage(row.sql, t.outOfLine)
		if !salvaged {
			return 0, err
		}
	}
	found = t.fill(s)
	if found == idle && !salvaged {
		return idle, nil
	}
	if salvaged || row.status != "" {
		found = found&^idle | partial
	}
	for _, place := range t.key {
		if t.after[place].Text == "" || s.Verb == sqlredo.Update && t.before[place].Text == "" {
			return 0, errNoKey
		}
		if s.Verb == sqlredo.Update && t.before[place] != t.after[place] {
			found |= movesKey
		}
	}
	return found, nil
}

func (t *table) parse(row *minedRow, s *sqlredo.Statement) error {
	switch row.operation {
	case opInsert, opUpdate, opDelete:
	case opLocateLOB, opLocateValue:
		return s.ParseLocator(row.sql)
	case opWriteLOB:
		return sqlredo.ErrNoRow
	case opUnsupported:
		return errUnsupported
	default:
		return fmt.Errorf("its operation code %d is unknown", row.code)
	}
	switch err := s.Parse(row.sql); {
	case err != nil:
		return err
	case row.status != "" && !t.hasLOBs:
		return sqlredo.ErrMismatch
	case t.hasLOBs && s.Verb == sqlredo.Update && t.followsLongText(s.Set):
		return errAmbiguous
	}
	return nil
}

// followsLongText reports whether a captured column's value could really be the rest of a text before it, whose
// apostrophes LogMiner did not double.
func (t *table) followsLongText(set []sqlredo.Pair) bool {
	text := slices.IndexFunc(set, func(pair sqlredo.Pair) bool { return pair.Form == sqlredo.Plain && t.outOfLine[pair.Column] })
	return text >= 0 && slices.ContainsFunc(set[text+1:], t.isInRow)
}

// isInRow reports whether a column is captured and is no LOB.
func (t *table) isInRow(pair sqlredo.Pair) bool {
	_, captured := t.places[pair.Column]
	return captured && !t.outOfLine[pair.Column]
}

func (t *table) writesOnlyLOBs(s *sqlredo.Statement) bool {
	return s.Verb == sqlredo.Update && len(s.Where) == 0 && !slices.ContainsFunc(s.Set, t.isInRow)
}

// fill sets before and after from a statement. A delete has its row in both.
func (t *table) fill(s *sqlredo.Statement) (found flags) {
	clear(t.before)
	_, inWhere := t.place(s.Where, t.before)
	copy(t.after, t.before)
	written, inSet := t.place(s.Set, t.after)
	switch doubts := inWhere | inSet; {
	case s.Verb == sqlredo.Delete:
		return 0
	case doubts&movesKey != 0:
		if s.Verb == sqlredo.Insert {
			copy(t.before, t.after)
		}
		return doubts
	case written == 0 && s.Verb != sqlredo.Insert:
		return idle
	case t.capturesLOBs || doubts != 0:
		return partial
	}
	for i := range t.after {
		form := t.after[i].Form
		// A column that was added with a default has no value in the older rows.
		if form == sqlredo.Unknown || form == sqlredo.Null {
			if t.Columns[i].NotNull || t.defaulted[i] && (s.Verb != sqlredo.Insert || form == sqlredo.Unknown) {
				return partial
			}
		}
		if form == sqlredo.Unknown {
			found = short
		} else if found == short {
			return partial
		}
	}
	return found
}

// place copies the captured columns' values into a row, and leaves unknown those that it cannot use.
func (t *table) place(pairs []sqlredo.Pair, row []sqlredo.Value) (count int, doubts flags) {
	for i := range pairs {
		at, captured := t.places[pairs[i].Column]
		if !captured {
			// An archived row comes or goes as if its key had moved, and only a query can tell which.
			if pairs[i].Column == archiveState && pairs[i].Text != "0" {
				doubts |= partial | movesKey
			}
			continue
		}
		count++
		row[at] = pairs[i].Value
		if form := row[at].Form; form != sqlredo.Null && form != formOf(t.Columns[at].Type.Kind) {
			row[at], doubts = sqlredo.Value{}, doubts|partial
		}
	}
	return count, doubts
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
