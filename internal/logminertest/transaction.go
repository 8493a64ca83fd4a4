package logminertest

import (
	"fmt"
	"maps"
	"slices"
)

// NoRowID is the ROWID of a row whose place LogMiner does not know.
const NoRowID = "AAAAAAAAAAAAAAAAAA"

// Tx is an open transaction. The caller keeps two of them from touching one key.
type Tx struct {
	// Rewrite, if set, may alter how LogMiner shows each of the transaction's later changes.
	Rewrite func(*Shown)
	// NeedsStart makes its later changes UNSUPPORTED to a LogMiner that has not read the transaction's start.
	NeedsStart bool

	server  *Server
	thread  *thread
	slot    int
	xid     string
	started int64
	// batches are what it has done, each undone as a whole and in its own order.
	batches [][]change
}

// Shown is what LogMiner shows of a change.
type Shown struct {
	Operation       int64
	XID, RowID, SQL string
}

// change is what happened to one row. Before is nil for an insert, and after for a delete.
type change struct {
	table         *Table
	rowID         string
	before, after Row
}

// Begin starts a transaction on an instance, counted from 0.
func (s *Server) Begin(instance int) *Tx {
	defer s.lock()()
	return s.begin(instance)
}

func (s *Server) begin(instance int) *Tx {
	tx := &Tx{server: s, thread: s.threads[instance%len(s.threads)]}
	for s.open[tx.slot] != nil {
		tx.slot++
	}
	s.serial++
	tx.xid, s.open[tx.slot] = fmt.Sprintf("0A00%04X%08X", tx.slot, s.serial), tx
	return tx
}

func (tx *Tx) log(e *entry) *entry {
	s := tx.server
	if tx.started == 0 {
		tx.started = s.nextSCN()
		tx.thread.write(&entry{scn: tx.started, xid: tx.xid, operation: 6, sql: "set transaction read write;"})
	}
	e.xid, e.started, e.firstPiece = tx.xid, tx.started, s.scn
	e.scn = s.nextSCN()
	if e.operation > 3 || s.random.IntN(4) > 0 {
		e.firstPiece = e.scn
	}
	if tx.NeedsStart {
		e.firstPiece = tx.started
	}
	if e.table != nil {
		e.object = e.table.segment()
	}
	if tx.Rewrite != nil && e.table != nil && !e.undoes {
		shown := Shown{e.operation, e.xid, e.rowID, e.sql}
		tx.Rewrite(&shown)
		e.operation, e.xid, e.rowID, e.sql = shown.Operation, shown.XID, shown.RowID, shown.SQL
	}
	tx.thread.write(e)
	return e
}

// view is the table as the transaction sees it, by ROWID.
func (tx *Tx) view(t *Table) map[string]Row {
	rows := maps.Clone(t.rows)
	for _, c := range slices.Concat(tx.batches...) {
		if c.table != t {
			continue
		}
		rows[c.rowID] = c.after
		if c.after == nil {
			delete(rows, c.rowID)
		}
	}
	return rows
}

// Rows is the table as the transaction sees it, by key.
func (tx *Tx) Rows(t *Table) map[string]Row {
	defer tx.server.lock()()
	rows := map[string]Row{}
	for _, row := range tx.view(t) {
		rows[row[0].(string)] = row
	}
	return rows
}

// Insert adds rows as one array.
func (tx *Tx) Insert(t *Table, rows ...Row) {
	defer tx.server.lock()()
	var batch []change
	for _, row := range rows {
		id := tx.server.newRowID(t)
		if n := len(t.freed); n > 0 {
			id, t.freed = t.freed[n-1], t.freed[:n-1]
		}
		batch = append(batch, change{t, id, nil, row})
		tx.logChange(batch[len(batch)-1])
	}
	tx.batches = append(tx.batches, batch)
}

func (s *Server) newRowID(t *Table) string {
	s.serial++
	return fmt.Sprintf("A%05d%012X", t.segment(), s.serial)
}

// Edit gives the row that has a key a new one, or deletes it if that is nil.
type Edit struct {
	Key string
	Row Row
}

// Change is one statement. It finds all of its rows first, so their keys may shift.
func (tx *Tx) Change(t *Table, edits ...Edit) {
	defer tx.server.lock()()
	view := tx.view(t)
	for _, edit := range edits {
		for id, row := range view {
			if row[0] == edit.Key {
				tx.batches = append(tx.batches, []change{{t, id, row, edit.Row}})
				tx.logChange(change{t, id, row, edit.Row})
			}
		}
	}
}

// FailInsert tries a row whose key is taken, which leaves one of two traces.
func (tx *Tx) FailInsert(t *Table, row Row) {
	defer tx.server.lock()()
	id := fmt.Sprintf("A%05d%012d", t.object, 7)
	if tx.server.random.IntN(2) == 0 {
		tx.log(&entry{operation: 1, undoes: true, table: t, rowID: id, sql: insertSQL(t, row)})
		return
	}
	tx.log(&entry{operation: 1, table: t, rowID: NoRowID, sql: insertSQL(t, row)})
	tx.logUndo(change{t, id, nil, row})
}

// Log writes any row into the redo.
func (tx *Tx) Log(t *Table, operation int64, sql string) {
	defer tx.server.lock()()
	tx.log(&entry{operation: operation, table: t, rowID: NoRowID, sql: sql})
}

// Savepoint returns a place to roll back to.
func (tx *Tx) Savepoint() int { return len(tx.batches) }

// RollbackTo undoes all that followed a savepoint.
func (tx *Tx) RollbackTo(savepoint int) {
	defer tx.server.lock()()
	for ; len(tx.batches) > savepoint; tx.batches = tx.batches[:len(tx.batches)-1] {
		for _, c := range tx.batches[len(tx.batches)-1] {
			tx.logUndo(c)
			if c.before == nil {
				c.table.freed = append(c.table.freed, c.rowID)
			}
		}
	}
}

// Rollback ends the transaction, with nothing done.
func (tx *Tx) Rollback() {
	tx.RollbackTo(0)
	defer tx.server.lock()()
	tx.end(36)
}

// Die ends it as its instance's crash does, with no trace in the redo.
func (tx *Tx) Die() {
	defer tx.server.lock()()
	delete(tx.server.open, tx.slot)
}

// Commit does not wait for the redo to be written.
func (tx *Tx) Commit() {
	defer tx.server.lock()()
	scn := tx.end(7)
	for _, t := range tx.server.tables {
		if slices.ContainsFunc(tx.batches, func(batch []change) bool { return batch[0].table == t }) {
			t.rows = tx.view(t)
			t.record(scn)
		}
	}
}

func (tx *Tx) end(operation int64) int64 {
	s := tx.server
	delete(s.open, tx.slot)
	if s.committed && s.random.IntN(2) == 0 { // commits can share an SCN, which a change that follows them cannot
		tx.thread.write(&entry{scn: s.scn, xid: tx.xid, started: tx.started, operation: operation})
	} else {
		tx.log(&entry{operation: operation})
	}
	s.fresh, s.committed = false, true
	return s.scn
}
