package core

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// These are the statements of mirror.sql and follow.sql in km/core, where each is explained.

func (c SQL) CreateProgress(table string) step.List {
	return c.render("mirror", "create_progress", operands{Table: table})
}

func (c SQL) ReadProgress(table string) step.List {
	return c.render("mirror", "read_progress", operands{Table: table})
}

func (c SQL) SetProgress(table string, last int64) step.List {
	return c.render("mirror", "set_progress", operands{Table: table, UpTo: last})
}

func (c SQL) UndoNew(table string, after int64) step.List {
	return c.render("mirror", "undo_new", operands{Table: table, UpTo: after})
}

func (c SQL) UndoEnds(table string, after int64) step.List {
	return c.render("mirror", "undo_ends", operands{Table: table, UpTo: after})
}

func (c SQL) DropTable(table string) step.List {
	return c.render("mirror", "drop", operands{Table: table})
}

func (c SQL) FillMirror(m *Mirror) step.List {
	return c.render("mirror", "fill", operands{Mirror: m})
}

func (c SQL) AnalyzeMirror(table string, columns []module.Column) step.List {
	return c.render("mirror", "analyze", operands{Table: table, These: columns})
}

func (c SQL) JournalDelta(m *Mirror) string {
	return c.render("mirror", "journal_delta", operands{Mirror: m}).SQL()
}

func (c SQL) DropBeforeTruncate(m *Mirror, at *Feed) step.List {
	return c.render("mirror", "before_truncate", operands{Mirror: m, Feed: at})
}

func (c SQL) TruncateMirror(m *Mirror, at *Feed) step.List {
	return c.render("mirror", "truncate", operands{Mirror: m, Feed: at})
}

func (c SQL) DropUnchanged(m *Mirror) step.List {
	return c.render("mirror", "drop_unchanged", operands{Mirror: m})
}

func (c SQL) Compare(m *Mirror) string {
	return c.render("mirror", "compare", operands{Mirror: m}).SQL()
}

func (c SQL) CompareHashes(m *Mirror) string {
	return c.render("mirror", "compare_hashes", operands{Mirror: m}).SQL()
}

func (c SQL) Newest(m *Mirror, order string) string {
	return c.render("mirror", "newest", operands{Mirror: m, Value: order}).SQL()
}

func (c SQL) EndRows(m *Mirror) step.List {
	return c.render("mirror", "end_rows", operands{Mirror: m})
}

// EndRowsInCopy replaces a mirror of the given name by a copy, which is called temporary until then.
func (c SQL) EndRowsInCopy(m *Mirror, temporary, name string) step.List {
	with := operands{Mirror: m, Table: temporary, Value: name}
	return slices.Concat(c.render("mirror", "copy_rows", with), c.DropTable(m.Table), c.render("mirror", "rename", with))
}

func (c SQL) AddRows(m *Mirror) step.List {
	return c.render("mirror", "add_rows", operands{Mirror: m})
}

func (c SQL) PurgeMirror(m *Mirror) step.List {
	return c.render("mirror", "purge", operands{Mirror: m})
}

func (c SQL) Touched(m *Mirror) string {
	return c.render("mirror", "touched", operands{Mirror: m}).SQL()
}

func (c SQL) Once(m *Mirror, query string) string {
	return c.render("mirror", "once", operands{Mirror: m, Query: query}).SQL()
}

func (c SQL) StepTimes(deltas []string, first int64, firstTime string) string {
	return c.render("follow", "steps", operands{Tables: deltas, UpTo: first, Value: firstTime}).SQL()
}

func (c SQL) ListSteps(times string) step.List {
	return c.render("follow", "list_steps", operands{Table: times})
}

func (c SQL) Scope(keys, times string, key []module.Column) string {
	return c.render("follow", "scope", operands{Query: keys, Table: times, These: key}).SQL()
}

func (c SQL) PlanForFew() step.List { return c.render("follow", "plan_for_few", operands{}) }

func (c SQL) NullKey(scope string, key []module.Column) step.List {
	return c.render("follow", "null_key", operands{Table: scope, These: key})
}

func (c SQL) AddGone(keys string) step.List {
	return c.render("follow", "add_gone", operands{Query: keys})
}

func (c SQL) KnownKeys(before int64, at, stored, condition string) string {
	return c.render("follow", "known_keys", operands{UpTo: before, Value: at, Stored: stored, Condition: condition}).SQL()
}

func (c SQL) AddStep(query string, columns []module.Column) step.List {
	return c.render("follow", "add_step", operands{Query: query, These: columns})
}

func (c SQL) DropRepeats(at int64, columns []module.Column) step.List {
	return c.render("follow", "drop_repeats", operands{UpTo: at, These: columns})
}

func (c SQL) KeepRejected(table string) step.List {
	return c.write("follow", "keep_rejected", operands{Table: table})
}

func (c SQL) LogChanges(table, removed string, run int64, locator []module.Column) step.List {
	return c.render("follow", "log_changes", operands{Table: table, Others: removed, UpTo: run, These: locator})
}

func (c SQL) TrimLog(table string, upTo int64) step.List {
	return c.render("follow", "trim_log", operands{Table: table, UpTo: upTo})
}

func (c SQL) Logged(table string, after int64, locator []module.Column) string {
	return c.render("follow", "logged", operands{Table: table, UpTo: after, These: locator}).SQL()
}

func (c SQL) LogReaches(table string, run int64) step.List {
	return c.render("follow", "log_reaches", operands{Table: table, UpTo: run})
}

// IndexMirror makes an index. One that is mayBeLong has to hold text of any length.
func (c SQL) IndexMirror(table, name string, columns []module.Column, mayBeLong bool) step.List {
	with := operands{Table: table, These: columns, Value: name}
	if mayBeLong {
		with.Condition = "long"
	}
	return c.render("mirror", "index", with).Edit(func(s *step.Statement) { s.Aside = c.renderer.d.CommitsDDL(c.connection) })
}

// These are the statements of totals.sql. The columns of a mirror of totals are its key and then its measures.

func (c SQL) onTotals(statement string, totals *Mirror, table, query string) step.List {
	measures := totals.Columns[len(totals.Identity):]
	return c.render("totals", statement, operands{Mirror: totals, These: totals.Identity, Passed: measures, Table: table, Query: query})
}

func (c SQL) Differences(totals *Mirror, rows string) string {
	return c.onTotals("differences", totals, "", rows).SQL()
}

func (c SQL) AddedTotals(totals *Mirror, differences string) string {
	return c.onTotals("added", totals, differences, "").SQL()
}

func (c SQL) ReplacedTotals(totals *Mirror, groups string) string {
	return c.onTotals("replaced", totals, groups, "").SQL()
}

func (c SQL) NotFinite(totals *Mirror, differences string) step.List {
	return c.onTotals("not_finite", totals, differences, "")
}

// Mirror is a mirror as km/core/mirror.sql sees it.
type Mirror struct {
	Table, Delta string
	// Columns are the input's, and Stored has the hash too if the rows are Hashed.
	Columns, Stored, Identity []module.Column
	Hashed                    bool
	// Rows and Keys are what was read of the input, and Within the condition for the mirror's rows m that they stand for.
	Rows, Keys, Within string
	// Step is that of the changes. Where each commit has its own, Base is what has to be added to its position.
	Step int64
	Base string
}
