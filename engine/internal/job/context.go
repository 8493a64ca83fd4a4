package job

import (
	"errors"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
)

// IntegrateContext is what an IKM's templates see.
type IntegrateContext struct {
	module.Scope
	neighbours
	Target TargetView
	// Flow holds the checked rows.
	Flow string
	// Snapshot means that the flow is all that the source has, so that any key of the slice which it lacks is missing.
	Snapshot bool
	// Small means that the flow is tiny, so that joining it to the target again costs less than making a work table.
	Small bool
	// Slice is the condition, over unqualified columns, that bounds the mapping's part of the target.
	Slice string
	// State names the KM's own state tables.
	State map[string]string
	// Reload means that the flow may hold rows that earlier runs have loaded from an incremental source.
	Reload bool
	// Unread, if set, names a column of the flow that is 1 for a row that they cannot have.
	Unread string
	// Adopting means that the target has rows that this mapping did not write with these options.
	Adopting bool
	// Placeholders means that the lookup of another mapping adds placeholders to the target.
	Placeholders bool

	// View is set for an IKM that makes a view.
	View ViewDefinition
	// Journal is set if the source is one.
	Journal *JournalView
	// Reborn holds the keys that a journal's window deletes, where one that returns has to get new first values.
	Reborn string

	missing string
}

// JournalView names the columns that the flow of an IKM whose grain is key_change has besides the mapping's.
type JournalView struct {
	// Gone is 1 for a row that stands for its key's delete.
	Gone, Position, Sequence, CommittedAt module.Column
}

func (j *Job) JournalView(d dialect.Dialect) *JournalView {
	if j.Mapping.MainJournal() == nil {
		return nil
	}
	return &JournalView{
		Gone: module.NewColumn(d, flow.GoneColumn, flow.IntegerType), CommittedAt: module.NewColumn(d, flow.CommittedColumn, flow.InstantType),
		Position: module.NewColumn(d, flow.PositionColumn, flow.BigintType), Sequence: module.NewColumn(d, flow.SequenceColumn, flow.BigintType),
	}
}

// Missing holds the target's keys that the source no longer has.
func (c *IntegrateContext) Missing() (string, error) {
	if c.missing == "" {
		return "", errors.New(".Missing needs a mapping with a key, and a header whose `removes` is true")
	}
	return c.missing, nil
}

// TargetView prints as the target's name.
type TargetView struct {
	Schema, Name string
	// Exists and Empty describe the target before this run.
	Exists, Empty bool
	// UniqueKey means that the database keeps the mapping's key unique, and UniqueValues that it keeps other columns so.
	UniqueKey, UniqueValues bool

	// Stamps are its audit columns that read no source. The Expr of each is its value in this run, on the target's connection.
	Stamps []module.Column
	// Partitioning is set if kmrun makes the target's partitions.
	Partitioning *Partitioning

	quoted string
	table  *dialect.Table
}

func (t TargetView) String() string { return t.quoted }

// Has reports whether the target had a column before this run.
func (t TargetView) Has(c module.Column) bool {
	return t.table != nil && slices.ContainsFunc(t.table.Columns, func(stored dialect.Column) bool { return stored.Name == c.Name })
}

// Overriding follows the column list of an INSERT, so that a column that is GENERATED ALWAYS takes the flow's values.
// It is empty for a target that has no such column.
func (t TargetView) Overriding() string {
	if t.table != nil && slices.ContainsFunc(t.table.Columns, func(c dialect.Column) bool { return c.Identity }) {
		return " OVERRIDING SYSTEM VALUE"
	}
	return ""
}

// ViewDefinition is what an IKM that makes a view sees as .View.
type ViewDefinition struct {
	// Changed means that the view is missing, or is not what the IKM's steps would make now.
	Changed bool
	// Was is what has the target's name now: a table, a view, a materialized view, or "" for nothing.
	Was string
	// Fits means that a plain view stays one and only gains columns at its end, so that it can be replaced in place.
	Fits bool
}

// Partitioning says how a target is split into partitions that kmrun makes as rows arrive.
type Partitioning struct {
	Column module.Column
	// Unit is day, month or year. It is empty where each value of Column has a partition.
	Unit string
}

// NewTargetView describes a target that has a quoted name, and a table if it exists. Templates cannot see those two.
func NewTargetView(shown TargetView, quoted string, table *dialect.Table) TargetView {
	shown.quoted, shown.table = quoted, table
	return shown
}

// SetMissing names the table behind .Missing. It is no method, so that templates cannot call it.
func SetMissing(c *IntegrateContext, table string) { c.missing = table }

// NewIntegrateContext starts what an IKM of the mapping sees.
func (j *Job) NewIntegrateContext(scope module.Scope) *IntegrateContext {
	return &IntegrateContext{Scope: scope, neighbours: neighbours{j.Planner}}
}
