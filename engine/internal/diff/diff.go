package diff

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Differ compares the targets of one project. It is safe for concurrent use.
type Differ struct {
	Executor *executor.Executor
	// NewRun starts a run that has the user's clock.
	NewRun func() *executor.Run
	// Examples is how many rows of each kind a report shows.
	Examples int
}

// Skipped is the error of a mapping that has nothing to compare, and says why.
type Skipped string

func (s Skipped) Error() string { return string(s) }

// Report is how a target compares. It counts keys, or rows where there is no key to match them by.
type Report struct {
	// Target is the table's name, and Rows the number of its live rows in the mapping's slice.
	Target string `json:"target"`
	Rows   int64  `json:"rows"`
	// Missing are not in the target, Extra should not be there, and Different have other values there.
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// Uncertain counts the missing, extra and different keys that may only be waiting to be loaded. kmrun cannot tell,
	// because the next run reads them whether or not they have changed.
	Uncertain int64 `json:"uncertain"`
	// Waiting have changed in the source since the last run. Kept are in the target, or have older values there, on purpose.
	Waiting int64 `json:"waiting"`
	Kept    int64 `json:"kept"`
	// Rejected counts the sources' rows that break a rule, and so are not expected in the target.
	Rejected int64 `json:"rejected"`

	// Columns are those in which the different keys differ.
	Columns  []ColumnCount `json:"columns,omitempty"`
	Examples []Example     `json:"examples,omitempty"`
	// Notes say what was not compared, and why.
	Notes []string `json:"notes,omitempty"`
}

// ColumnCount says how many keys differ in a column.
type ColumnCount struct {
	Name      string `json:"name"`
	Different int64  `json:"different"`
}

// Example is one difference.
type Example struct {
	// Kind is missing, extra or different.
	Kind string `json:"kind"`
	// Key holds the key's columns, or all compared columns where there is no key.
	Key []Cell `json:"key"`
	// Columns holds the values that differ.
	Columns []Mismatch `json:"columns,omitempty"`
}

// Cell is a column's value as text, which is nil for NULL.
type Cell struct {
	Column string  `json:"column"`
	Value  *string `json:"value"`
}

// Mismatch is the value that a column should have, and the one that the target has.
type Mismatch struct {
	Column   string  `json:"column"`
	Expected *string `json:"expected"`
	Actual   *string `json:"actual"`
}

// Differences is the number of keys that are missing, extra or different.
func (r Report) Differences() int64 { return r.Missing + r.Extra + r.Different }

func (r *Report) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// target finds a mapping's table, and its state if it has one.
func (d *Differ) target(ctx context.Context, job *job.Job) (*dialect.Table, *store.State, error) {
	if job.Mapping.Target.Table == nil {
		return nil, nil, Skipped("its target is a file, and only tables are compared")
	}
	table, state, err := d.Executor.Look(ctx, job)
	if target := job.Mapping.Target; err == nil && table == nil {
		err = diag.Errorf(diag.Refused, target.Pos, "the target %s does not exist", target.Table.Name).WithHint("load it with `kmrun run %s`", job.Mapping.Name)
	}
	return table, state, err
}

// runAsLast starts a run with the clock of a mapping's last one, unless the user has set it. A filter or a slice that reads
// the clock then chooses the rows that it chose for the target.
func (d *Differ) runAsLast(state *store.State) *executor.Run {
	run := d.NewRun()
	if state != nil && !run.FixedClock {
		run.Now, run.FixedClock = state.Clock, true
	}
	return run
}
