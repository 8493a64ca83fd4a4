package logminer

import (
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"strconv"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/cdc/logminer/sqlredo"
	"github.com/kmrun/kmrun/engine/driver/oracle"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// minedRow is a row of V$LOGMNR_CONTENTS, with its continuations.
type minedRow struct {
	scn, thread, object int64
	xid                 xid
	operation           operation
	undoes, continues   bool
	table               catalogName
	rowID               string
	// status is LogMiner's reason if it holds the SQL for unusable, and at the time of a commit or of DDL.
	status, at, sql string
}

// The columns of the JKM's step contents.
const (
	colSCN = iota
	colThread
	colXID
	colOperation
	colRollback
	colContinues
	colOwner
	colTable
	colObject
	colRowID
	colStatus
	colTime
	colSQL
	contentColumns
)

var errCutShort = errors.New("LogMiner left a long statement unfinished")

// maxStatement is far above the longest row that redo can hold inline.
const maxStatement = 256 << 20

func (row *minedRow) scan(values []sqldriver.Value) (err error) {
	if len(values) != contentColumns {
		return fmt.Errorf("the query has %d columns, and the reader takes %d", len(values), contentColumns)
	}
	integer := func(column int) int64 {
		if v, is := values[column].(int64); is || values[column] == nil {
			return v
		}
		v, failure := strconv.ParseInt(oracle.Text(values[column]), 10, 64)
		if failure != nil {
			err = fmt.Errorf("column %d is not a whole number", column+1)
		}
		return v
	}
	*row = minedRow{
		scn: integer(colSCN), thread: integer(colThread), object: integer(colObject), operation: operation(integer(colOperation)),
		undoes: integer(colRollback) == 1, continues: integer(colContinues) == 1,
		table: catalogName{oracle.Text(values[colOwner]), oracle.Text(values[colTable])}, rowID: oracle.Text(values[colRowID]),
		status: oracle.Text(values[colStatus]), at: oracle.Text(values[colTime]), sql: oracle.Text(values[colSQL]),
	}
	if digits := oracle.Text(values[colXID]); digits != "" {
		id, failure := strconv.ParseUint(digits, 16, 64)
		row.xid, err = xid(id), errors.Join(err, failure)
	}
	return err
}

// window holds what one query gives until it is known to be complete. Nothing has to be taken back if it is not.
type window struct {
	log
	tables   []*table
	byName   map[catalogName]*table
	byObject map[int64]*table
	limit    int

	// Its records are those up to the SCN through. Later rows only count in seen, each thread's highest SCN.
	through int64
	seen    map[int64]int64
	rows    int64

	// first is the row whose SQL is gathering in pieces.
	row, first minedRow
	pieces     []byte
	statement  sqlredo.Statement
	buffer     record
}

func (w *window) reset(through int64) {
	w.cut(0)
	w.through, w.seen, w.rows, w.first = through, map[int64]int64{}, 0, minedRow{}
}

// take adds a row of the query.
func (w *window) take(values []sqldriver.Value) error {
	row := &w.row
	if err := row.scan(values); err != nil {
		return err
	}
	if w.first.continues || row.continues {
		if whole, err := w.join(row); !whole {
			return err
		}
	}
	if row.operation == opMissing {
		return &cdc.Gap{Reason: fmt.Sprintf("LogMiner has found redo missing at SCN %d", row.scn)}
	}
	if w.seen[row.thread] = max(w.seen[row.thread], row.scn); row.scn > w.through {
		return nil
	}
	if w.rows++; row.operation == opCommit || row.operation == opRollback {
		return w.keep(append(newRecord(w.buffer, row, 0), row.at...))
	}
	t := w.byName[row.table]
	if t == nil && row.operation != opDDL {
		t = w.byObject[row.object]
	}
	switch row.operation {
	case opDDL:
		return w.takeDDL(row, t)
	case opLocateLOB, opLocateXML, opLocateText:
		if t == nil || !t.capturesLOBs {
			return nil
		}
	case opInsert, opUpdate, opDelete, opUnsupported:
		if t == nil {
			return nil
		}
	default:
		return nil
	}
	return w.keep(t.encode(w.buffer, row, &w.statement))
}

// join gathers a statement of more than 4,000 bytes, and makes row the whole of it at its last piece.
func (w *window) join(row *minedRow) (whole bool, err error) {
	if !w.first.continues {
		w.first, w.pieces = *row, w.pieces[:0]
	}
	switch w.pieces = append(w.pieces, row.sql...); {
	case row.xid != w.first.xid:
		return false, errCutShort
	case len(w.pieces) > maxStatement:
		return false, fmt.Errorf("the statement at SCN %d is longer than %d bytes", w.first.scn, maxStatement)
	case row.continues:
		return false, nil
	}
	*row, w.first = w.first, minedRow{}
	row.sql = string(w.pieces)
	return true, nil
}

func (w *window) takeDDL(row *minedRow, named *table) error {
	statement := ddl(sqltext.Tokens(row.sql))
	for _, t := range w.tables {
		effect, reason := statement.effectFromAfar(t)
		if t == named {
			effect, reason = statement.effectOn()
		}
		if row.operation = effect; effect == opTruncate {
			reason = row.at
		}
		if effect != 0 {
			if err := w.keep(append(newRecord(w.buffer, row, t.index), reason...)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *window) keep(r record) error {
	w.buffer = r.sealed()
	return w.add(w.buffer, w.limit)
}
