package step

import (
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// Statement is one rendered step.
type Statement struct {
	Name       string
	Pos        diag.Pos
	Connection string
	// AtSource runs it in the session that reads a source, rather than the one that writes.
	AtSource bool
	SQL      string
	// Parameters say, for each of the placeholders in SQL, which of its sender's values it stands for.
	Parameters []int
	// Pipe, if set, takes the rows of SQL, or of its files, somewhere else.
	Pipe *Pipe
	// Local, if set, has SQL for the text of a file or a command, or leads Pipe into a file. Input is the command's.
	Local module.Local
	Input string

	// Counter gets the number of rows written. With Counters, the result's columns are counters instead.
	Counter  *Counter
	Counters bool
	// Rule is one more than the index of the rule whose violations it counts, or 0.
	Rule int
	// Into keeps the result under a name, for a KM's templates. With Appends it adds to what is kept there.
	Into    string
	Appends bool
	// Sink takes the result of one of the engine's own queries.
	Sink Sink
	// FirstOnly means that no more than the result's first row is needed.
	FirstOnly bool
	// Assert stops the run if the query gives a row, and Note shows the rows to the user.
	Assert, Note bool
	// Optional turns a failure into a note.
	Optional bool
	// Hint is the way out if the database refuses it.
	Hint string
	// Probe means that it only tries out something of the user's, so that its failure is the user's mistake.
	Probe bool

	// Authored is the part of SQL that a KM or a mapping wrote. It is empty if the engine wrote all of it.
	Authored string
	// Creates is set if the engine makes a work table with it, and Writes is the quoted name of the table whose rows it
	// changes, if the engine wrote it or its KM says so.
	Creates *WorkTable
	Writes  string
	// Aside statements never join a transaction, since the database would commit it for them.
	Aside bool
	// Serial statements take turns with those of other mappings, since they may make the same thing.
	Serial bool
	// Lasting is the table of a lake that it changes, if that has to be taken back or made known after a crash.
	// Intent is set too if that table is the target.
	Lasting dialect.TableName
	Intent  Intent
	// Effects, if set, takes a lake's answer to what SQL would do, and SQL is not run.
	Effects *driver.Effects
	// IfItWrites, if set, is the error with which a lake stops a query that turns out to be a write, before it starts.
	IfItWrites error
}

// FromKM gives the statement of a KM's step, once that is rendered.
func FromKM(from *module.Step, connection, sql string) Statement {
	s := FromCore(from, connection, sql)
	s.Authored = sql
	return s
}

// FromCore gives the statement of one of the engine's own steps in km/core, once that is rendered.
func FromCore(from *module.Step, connection, sql string) Statement {
	return Statement{Name: from.Name, Pos: from.Pos, Connection: connection, SQL: sql, Local: from.Local, Into: from.Into,
		Assert: from.Assert, Note: from.Note, Optional: from.Optional, Counter: counterNamed(from.Counts), Counters: from.Counts == "query"}
}

// IsQuery reports whether the run needs the statement's rows.
func (s Statement) IsQuery() bool {
	return s.Assert || s.Note || s.Counters || s.Into != "" || s.Sink != nil
}

// IsUndeclared reports whether the statement is SQL of a KM or a script that does not say what it changes.
func (s Statement) IsUndeclared() bool {
	return s.Authored == s.SQL && s.Writes == "" && !s.IsQuery() && s.Pipe == nil && !s.Local.IsLocal()
}

// Pipe moves rows between places.
type Pipe struct {
	// Files is read in place of a query.
	Files   *file.Source
	Request file.Request

	// Connection and Table receive the rows. Columns are the table's that do, or nil to match them by name.
	Connection string
	Table      dialect.TableName
	Columns    []dialect.Column
	// Diverted lists, by index, the columns whose values may not fit. The last of Columns take the text of those that do not.
	Diverted []int
	// File receives the rows in place of a table, under the name Temporary until the run commits.
	File      *file.Target
	Temporary string
}

// WorkTable describes the work table that a statement makes.
type WorkTable struct {
	// Name is quoted.
	Name string
	// The table has the columns of Query, or else Columns.
	Query   string
	Columns []dialect.Column
	// Clear and Fill take the statement's place if a stream has kept the table from its last batch. Clear is empty outside
	// a stream, and Fill is empty if the statement makes an empty table.
	Clear, Fill string
}

// Intent gives what has to be recorded if the statement that writes a lake's target lands.
type Intent interface {
	Commit() (*store.Commit, error)
}
