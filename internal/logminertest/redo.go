package logminertest

import (
	"cmp"
	sqldriver "database/sql/driver"
	"fmt"
	"slices"
)

// groups is how many online logs a thread has.
const groups = 2

// entry is one record of redo.
type entry struct {
	// firstPiece is below scn for a row that is stored in several blocks, and started is its transaction's first SCN.
	scn, firstPiece, started int64
	xid, rowID, sql, info    string
	operation                int64
	undoes                   bool
	table                    *Table
	// object is the table, or its partition.
	object int64
	// foreign means that it belongs to another pluggable database, and unattributed that LogMiner loses its thread.
	foreign, unattributed bool
	order                 int64
}

// thread is one instance's redo.
type thread struct {
	server *Server
	number int64
	logs   []*logFile
	// written is the last SCN that it says is on disk.
	written int64
}

type logFile struct {
	thread                *thread
	sequence, first, next int64
	entries               []*entry
	// readable is how many of the entries LogMiner can see.
	readable int
	// unlisted is for how many more looks the archive does not show it.
	unlisted            int
	deleted, dictionary bool
}

func (t *thread) current() *logFile { return t.logs[len(t.logs)-1] }

func (t *thread) write(e *entry) {
	t.server.serial++
	e.order, t.current().entries = t.server.serial, append(t.current().entries, e)
}

// online are the logs that have not been overwritten.
func (t *thread) online() []*logFile { return t.logs[max(len(t.logs)-groups, 0):] }

func (f *logFile) group() int64       { return 10*f.thread.number + f.sequence%groups }
func (f *logFile) onlineName() string { return fmt.Sprintf("/redo/group_%d.log", f.group()) }
func (f *logFile) archiveName() string {
	return fmt.Sprintf("/archive/o'%d_%d.arc", f.thread.number, f.sequence)
}

// Switch starts a new log on an instance.
func (s *Server) Switch(instance int) {
	defer s.lock()()
	s.threads[instance%len(s.threads)].switchLog()
}

func (t *thread) switchLog() {
	last := t.current()
	last.next, last.readable, last.unlisted = t.server.currentSCN()+1, len(last.entries), t.server.random.IntN(3)
	t.logs, t.written = append(t.logs, &logFile{thread: t, sequence: last.sequence + 1, first: last.next}), last.next-1
}

// SetDeleted deletes the archived logs that end before an SCN, or restores them.
func (s *Server) SetDeleted(before int64, deleted bool) {
	defer s.lock()()
	for _, t := range s.threads {
		for _, f := range t.logs {
			if f.next != 0 && f.next <= before {
				f.deleted = deleted
			}
		}
	}
}

// background is what happens between two looks at the threads: other work commits, and some of the redo is written.
func (s *Server) background() {
	for i, t := range s.threads {
		for _, f := range t.logs {
			f.unlisted = max(f.unlisted-1, 0)
		}
		if len(s.threads) > 1 {
			s.begin(i).end(7)
		}
		f := t.current()
		if pending := len(f.entries) - f.readable; pending > 0 {
			most := pending + 4*len(s.threads)
			if s.Boasts {
				most = pending/2 + 4*len(s.threads)
			}
			f.readable += min(s.random.IntN(most)+1, pending)
			t.written = f.entries[f.readable-1].scn
		}
		if s.Boasts {
			t.written = s.scn + 1
		}
	}
}

// flush is the JKM's empty transaction.
func (s *Server) flush() {
	t, tx := s.threads[0], s.begin(0)
	s.fresh, s.committed = false, false
	tx.end(7)
	f := t.current()
	f.entries[len(f.entries)-1].unattributed = true
	if s.Recording != nil || !s.Boasts && s.random.IntN(3) == 0 {
		f.readable, t.written = len(f.entries), s.scn
	}
}

// file is the log that a name stands for now.
func (s *Server) file(name string) *logFile {
	for _, t := range s.threads {
		for _, f := range t.logs {
			if name == f.archiveName() && f.next != 0 && !f.deleted || name == f.onlineName() && slices.Contains(t.online(), f) {
				return f
			}
		}
	}
	return nil
}

var contentColumns = []string{
	"scn", "timestamp", "thread#", "xid", "operation_code", "rollback", "seg_owner", "table_name", "data_obj#", "row_id", "sql_redo", "csf", "status", "info", "src_con_name",
}

// contents is V$LOGMNR_CONTENTS. Like LogMiner, it does not mind a hole between the logs that it was given.
func (m *session) contents() (rows [][]sqldriver.Value) {
	type sourced struct {
		*entry
		thread int64
	}
	var all []sourced
	for _, f := range m.files {
		for _, e := range f.entries[:f.readable] {
			if m.start <= e.scn && e.scn <= m.end {
				all = append(all, sourced{e, f.thread.number})
			}
		}
	}
	slices.SortFunc(all, func(a, b sourced) int { return cmp.Or(cmp.Compare(a.scn, b.scn), cmp.Compare(a.order, b.order)) })
	for _, from := range all {
		e := m.interpret(*from.entry)
		if e.unattributed {
			from.thread = 0
		}
		owner, name, status, source := "", "", int64(0), container
		if e.table != nil {
			owner, name = Owner, e.table.catalogName()
		}
		if e.info == mismatch {
			status = 2
			if e.order%2 == 0 || !e.table.has(e.object) {
				owner, name = "UNKNOWN", fmt.Sprint("OBJ# ", e.object)
			}
		}
		if e.foreign {
			source = "OTHER"
		}
		cut := pieces(e.sql)
		for i, piece := range cut {
			rows = append(rows, []sqldriver.Value{e.scn, m.localTime(e.scn), from.thread, e.xid, e.operation, flag(e.undoes), owner, name, e.object,
				e.rowID, piece, flag(i < len(cut)-1), status, e.info, source})
		}
	}
	return rows
}

const mismatch = "Dictionary Version Mismatch"

// interpret spoils what LogMiner cannot rebuild from where it started, or with its dictionary.
func (m *session) interpret(e entry) entry {
	if (e.undoes || e.operation == 36) && e.started < m.start {
		e.xid = e.xid[:8] + "FFFFFFFF"
	}
	switch isChange := 1 <= e.operation && e.operation <= 3; {
	case isChange && e.firstPiece < m.start:
		e.operation, e.sql = 255, "Unsupported"
	case isChange && !m.tracksDDL && (e.scn < e.table.reshaped || !e.table.has(e.object)):
		e.info, e.sql = mismatch, fmt.Sprintf(`insert into %s("COL 1") values (HEXTORAW('c102'));`, quotedName(e.table))
	}
	return e
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// Foreign commits an insert into a table of the same name in another pluggable database, which has its own XIDs.
func (s *Server) Foreign(t *Table, row Row) {
	defer s.lock()()
	for _, e := range []*entry{{operation: 1, table: t, sql: insertSQL(t, row)}, {operation: 7}} {
		e.scn, e.xid, e.foreign = s.nextSCN(), "0A00000000000001", true
		e.firstPiece = e.scn
		s.threads[0].write(e)
	}
}
