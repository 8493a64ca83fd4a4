package core

import (
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// These are the statements of km/core/recycle.sql, where each is explained.

// Waiting is the waiting table.
type Waiting struct {
	// Table is its quoted name, and Rows a relation of it with the columns' present types.
	Table, Rows string
	// Columns are those that a rejected row is computed from.
	Columns []module.Column
}

// WaitingRows keeps to the rows in the table due if that is set, or to those that wait for a reason if one is given.
func (c SQL) WaitingRows(w Waiting, due string, only ...Reason) string {
	return c.render("recycle", "waiting_rows", operands{Table: w.Table, Stored: w.Rows, These: w.Columns, Others: due, Reasons: only}).SQL()
}

func (c SQL) CountWaiting(table string) step.List {
	return c.render("recycle", "count_waiting", operands{Table: table})
}

func (c SQL) StillBroken(recycled, broken string, rule Reason) string {
	return c.render("recycle", "still_broken", operands{Query: recycled, Condition: broken, Reasons: []Reason{rule}}).SQL()
}

func (c SQL) Unbroken(w Waiting, stillBroken []string) string {
	return c.render("recycle", "unbroken", operands{Table: w.Table, Tables: stillBroken}).SQL()
}

func (c SQL) Due(w Waiting, key []module.Column, changes string, changesKey []module.Column) string {
	return c.render("recycle", "due", operands{Stored: w.Rows, These: key, Others: changes, Passed: changesKey}).SQL()
}

func (c SQL) SupersedeByKey(sameTime bool) step.List {
	return c.render("recycle", "supersede_by_key", operands{SameTime: sameTime})
}

func (c SQL) SupersedeByRead(newer string, key []module.Column) step.List {
	return c.render("recycle", "supersede_by_read", operands{Query: newer, These: key})
}

func (c SQL) SupersedeByValue(columns []module.Column) step.List {
	return c.render("recycle", "supersede_by_value", operands{These: columns})
}

func (c SQL) LeftFilter(failing, passing string, key []module.Column) string {
	return c.render("recycle", "left_filter", operands{Table: failing, Others: passing, These: key}).SQL()
}

// Judge takes every reject for a new one if the view has no rows.
func (c SQL) Judge(w Waiting, findings string, broken []Reason, compared []module.Column) string {
	return c.render("recycle", "judge", operands{Table: w.Table, Stored: w.Rows, Others: findings, Reasons: broken, These: compared}).SQL()
}

func (c SQL) LogNew(errorTable, findings string, columns []module.Column) step.List {
	return c.render("recycle", "log_new", operands{Table: errorTable, Others: findings, These: columns})
}

func (c SQL) UnlogRepeated(errorTable string) step.List {
	return c.render("recycle", "unlog_repeated", operands{Table: errorTable})
}

func (c SQL) EndWaiting(w Waiting, due string) step.List {
	return c.write("recycle", "end_waiting", operands{Table: w.Table, Others: due})
}

func (c SQL) KeepWaiting(w Waiting) step.List {
	return c.write("recycle", "keep_waiting", operands{Table: w.Table, These: w.Columns})
}

// Reason is a rule as a waiting row remembers it. A row's reasons are a comma and then the tokens of its rules.
type Reason struct{ Name, Severity string }

func (r Reason) Token() string { return store.Hash(r.Name, r.Severity)[:8] + "," }
