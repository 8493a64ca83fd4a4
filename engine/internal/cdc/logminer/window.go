package logminer

import (
	"cmp"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/cdc/logminer/sqlredo"
)

var errCutShort = errors.New("LogMiner left a long statement unfinished")

// maxStatement is far above the longest row that redo can hold inline.
const maxStatement = 256 << 20

// window holds what one query gives until it is known to be complete. Nothing has to be taken back if it is not.
type window struct {
	log
	tables   []*table
	byName   map[catalogName]*table
	byObject map[int64]*table
	limit    int

	// Its records are those up to the SCN through. Later rows only count in seen, each thread's highest SCN.
	through     int64
	seen        map[int64]int64
	rows        int64
	unsupported bool

	// first is the row whose SQL is gathering in pieces.
	first     minedRow
	pieces    []byte
	statement sqlredo.Statement
	buffer    record
}

func (w *window) reset(through int64) {
	w.cut(0)
	w.through, w.seen, w.rows, w.unsupported, w.first = through, map[int64]int64{}, 0, false, minedRow{}
}

// fill takes the rows that stream gives. It parses beside the fetching, so that LogMiner does not wait for it.
func (w *window) fill(stream func(row func([]sqldriver.Value) error) error) error {
	const inFlight = 2
	full, empty := make(chan []minedRow, inFlight), make(chan []minedRow, inFlight+1)
	for range inFlight {
		empty <- nil
	}
	var parsing errgroup.Group
	parsing.Go(func() error {
		defer close(empty)
		for batch := range full {
			for i := range batch {
				if err := w.take(&batch[i]); err != nil {
					return err
				}
			}
			empty <- batch[:0]
		}
		return nil
	})
	var batch []minedRow
	err := stream(func(values []sqldriver.Value) error {
		if len(batch) == fetchRows {
			next, parses := <-empty
			if !parses {
				return io.ErrClosedPipe
			}
			full <- batch
			batch = next
		}
		batch = append(batch, minedRow{})
		return batch[len(batch)-1].scan(values)
	})
	if _, parses := <-empty; parses && err == nil {
		full <- batch
	}
	close(full)
	if err = cmp.Or(parsing.Wait(), err); err == nil && w.first.continues && w.first.scn <= w.through {
		return errCutShort
	}
	return err
}

// take adds one row.
func (w *window) take(row *minedRow) error {
	if w.first.continues || row.continues {
		if whole, err := w.join(row); !whole {
			return err
		}
	}
	if row.operation == opMissing {
		return &cdc.Gap{Reason: fmt.Sprintf("LogMiner has found redo missing at SCN %d", row.scn)}
	}
	w.seen[row.thread] = max(w.seen[row.thread], row.scn)
	if row.scn > w.through {
		return nil
	}
	w.rows++
	if row.operation == opCommit || row.operation == opRollback {
		return w.keep(append(newRecord(w.buffer, row, 0), row.at...))
	}
	t := w.byName[row.table]
	if t == nil {
		t = w.byObject[row.object]
	}
	switch {
	case row.operation == opDDL:
		return w.takeDDL(row)
	case t == nil, row.operation == opHarmless, !t.capturesLOBs && (row.operation == opLocateLOB || row.operation == opWriteLOB):
		return nil
	case row.xid == 0: // no commit or rollback will ever tell its fate
		return w.keepEffect(row, t, opRecopy, "a change that belongs to no transaction")
	}
	w.unsupported = w.unsupported || row.operation == opUnsupported
	change := t.encode(w.buffer, row, &w.statement)
	if row.operation == opLocateValue && change.is(idle) && !t.capturesLOBs { // it would only keep an undo from its match
		return nil
	}
	return w.keep(change)
}

// join gathers a statement of more than 4,000 bytes, and makes row the whole of it at its last piece.
func (w *window) join(row *minedRow) (whole bool, err error) {
	if !w.first.continues {
		w.first, w.pieces = *row, w.pieces[:0]
	}
	w.pieces = append(w.pieces, row.sql...)
	switch {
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

func (w *window) takeDDL(row *minedRow) error {
	statement := parseDDL(row.sql)
	for _, t := range w.tables {
		effect, reason := statement.effect(row.table, t)
		if effect == opTruncate {
			reason = row.at
		}
		if effect != opHarmless {
			if err := w.keepEffect(row, t, effect, reason); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepEffect adds a record that acts on a whole table, without waiting for a commit.
func (w *window) keepEffect(row *minedRow, t *table, effect operation, body string) error {
	row.operation = effect
	return w.keep(append(newRecord(w.buffer, row, t.index), body...))
}

func (w *window) keep(r record) error {
	w.buffer = r.sealed()
	return w.add(w.buffer, w.limit)
}
