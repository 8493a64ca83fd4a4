package flow

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// Catalog answers questions about connections and files.
type Catalog interface {
	Dialect(connection string) (dialect.Dialect, error)
	// Tables has one entry per name, which is nil for a table that does not exist.
	Tables(ctx context.Context, connection string, names ...dialect.TableName) ([]*dialect.Table, error)
	TableNames(ctx context.Context, connection string) ([]string, error)
	Describe(ctx context.Context, connection, query string) ([]dialect.Column, error)
	// Functions says how some functions behave, and may tell of more. It gives nil if the database cannot be asked.
	Functions(ctx context.Context, connection string, names []string) (Functions, error)
	// Collations gives those of some text columns of a relation, on a database whose Tables and Describe leave them out.
	Collations(ctx context.Context, connection, relation string, columns []string) ([]*dialect.Collation, error)
	// Files completes a source: it finds the files, unless the source lists some already, and their columns.
	Files(ctx context.Context, spec *mapping.File, source file.Source) (file.Source, []dialect.Column, error)
}

// Env is what describing needs besides the mapping.
type Env struct {
	Project *mapping.Project
	Catalog Catalog
	Now     time.Time
	Periods Periods
	RunID   string
	// OutlivesRun means that the SQL is kept and run later, as that of a view or a service is. Its clock is then the
	// database's, and it has no run's ID.
	OutlivesRun bool
	// Validity names the columns that bound a version of a table, for as_of.
	Validity func(*mapping.Table) (from, to string, err error)
	// SeenColumns, if set, gives the columns that earlier runs have found in the files of one of a mapping's sources.
	SeenColumns func(*mapping.Mapping, *mapping.Source) []dialect.Column
}

// Request asks for one mapping's flow.
type Request struct {
	Mapping *mapping.Mapping
	// Staging is where the sources are joined, and TargetConn where the flow is checked and written.
	Staging, TargetConn string
	// Target is the existing target, if any.
	Target *dialect.Table
	// TypeOrigin says where a column of Target got its type.
	TypeOrigin func(dialect.Column) TypeOrigin
	// Conditions are evaluated for each row, beside the columns.
	Conditions []Condition
	// KeepSources transfers every column of the sources, even those that the mapping does not use.
	KeepSources bool
	// CollatesKey lets the target match the key as the source does, rather than by its exact text.
	CollatesKey bool
	// Caution says which columns have to be transferred in a form that can hold any value.
	Caution Caution
	// Feed is set if the source is a journal.
	Feed *Feed
	// Sequences are the columns to leave out, since the target fills them.
	Sequences []mapping.SequenceColumn
	// Following is set in its place for a mapping that follows its inputs.
	Following *Following
}

// Condition is a yes or no about a source row, which the flow carries as 1 or 0.
type Condition struct {
	Name string
	SQL  mapping.SQL
	expr string
	uses *usage
}

// Flow is a described mapping.
type Flow struct {
	Request
	// Sources are the source and then the joins. Inputs are the same, except that those which their server joins are one.
	Sources, Inputs []*Input
	Columns         []*Column
	Key             []*Column

	where, having string
	// gone is the condition for a journal's change that removes its key from the flow.
	gone                   string
	groupBy                []string
	groupUses              *usage
	view                   View
	staging, targetDialect dialect.Dialect
	filter                 filter
	now                    time.Time
	// acrossRows means that a column is a total with no group_by, or a window.
	acrossRows bool
	misfits    []misfit
	rescues    bool
}

// Column is one column of a flow.
type Column struct {
	Spec mapping.Column
	// Name is the target's spelling, if it has the column.
	Name string
	Expr string
	// Field is the source column that it copies, unless it is computed.
	Field *Field
	// Raw is the type of Expr in the staging area, and Type the column's type in the target.
	Raw, Type dialect.Type
	// Stored is the target's column as it is now, if there is one.
	Stored *dialect.Column
	// Origin says where Type comes from.
	Origin TypeOrigin
	// Collation is set for a key column whose source treats some different texts as equal.
	Collation *dialect.Collation

	// given is Expr before its comparisons were rewritten.
	given      string
	declared   *dialect.Type
	conversion dialect.Conversion
	checkedAs  dialect.Type
	uses       *usage
	// multiplies means that it makes several rows of one, as unnest does.
	multiplies bool
}

// Describe resolves a mapping. It reports as many mistakes as it can at once.
func (e Env) Describe(ctx context.Context, request Request) (*Flow, error) {
	f := &Flow{Request: request, now: e.Now}
	var err error
	if f.staging, err = e.Catalog.Dialect(request.Staging); err != nil {
		return nil, err
	}
	if f.targetDialect, err = e.Catalog.Dialect(request.TargetConn); err != nil {
		return nil, err
	}
	b := &binder{Env: e, ctx: ctx, flow: f}
	for _, stage := range []func(){b.openInputs, b.findWholeRows, b.bindClauses, b.bindColumns, b.bindFeed, b.bindIdentities, b.settleInputs,
		b.describeFunctions, b.describeExpressions, b.confirmKeyFields,
		b.joinAtSource, b.planRoutes, b.settleColumns, b.keepCollations, b.rescueMisfits} {
		stage()
		if len(b.errs) > 0 {
			return nil, b.errs.Err()
		}
	}
	return f, nil
}

// binder holds what the stages of one description share.
type binder struct {
	Env
	ctx  context.Context
	flow *Flow
	errs diag.List
	// usages are those of all the SQL that is bound, by its connection.
	usages map[string][]*usage
}

// Render fills in the variables, the clock and the tables of the user's SQL, for one connection.
func (e Env) Render(ctx context.Context, connection string, sql mapping.SQL) (string, error) {
	d, err := e.Catalog.Dialect(connection)
	if err != nil {
		return "", err
	}
	now, runID := Instant(d, e.Now), d.Literal(e.RunID)
	if e.OutlivesRun {
		now, runID = DatabaseClock, d.Cast("NULL", TextType)
	}
	var errs diag.List
	text, err := e.Project.Render(sql, mapping.Env{
		Literal: d.Literal,
		Ident:   d.Ident,
		Boolean: literals(d).Boolean,
		Now:     now,
		Period:  e.Periods.bounds(d),
		RunID:   runID,
		Table: func(name dialect.TableName) string {
			tables, err := e.Catalog.Tables(ctx, connection, name)
			errs.Add(err)
			if err == nil && tables[0] != nil {
				name = tables[0].Name
			}
			return name.Quote(d)
		},
	})
	errs.Add(err)
	return text, errs.Err()
}

// DatabaseClock is the time at which a statement runs.
const DatabaseClock = "CURRENT_TIMESTAMP"

// Instant spells a moment as a literal.
func Instant(d dialect.Dialect, t time.Time) string {
	return d.Typed(t.UTC().Format("2006-01-02 15:04:05.999999Z07:00"), InstantType)
}

func (b *binder) render(connection string, sql mapping.SQL) string {
	text, err := b.Render(b.ctx, connection, sql)
	b.errs.Add(err)
	return text
}

// Aggregates reports whether a row of the flow can depend on several rows of its sources.
func (f *Flow) Aggregates() bool { return f.Mapping.Distinct || f.sums() }

// sums reports whether a row's values are computed from other rows than its own.
func (f *Flow) sums() bool { return len(f.groupBy) > 0 || f.having != "" || f.acrossRows }

// Simple reports whether the flow is cheap and gives the same rows each time, so that reading it several times is better
// than storing it.
func (f *Flow) Simple() bool {
	return len(f.Inputs) == 1 && f.steady() && !f.Aggregates() && f.Staging == f.TargetConn && f.Inputs[0].Steady(f.Target) && len(f.Setup()) == 0
}

// Verbatim reports whether the flow's rows are its only source's, with no value computed or converted.
func (f *Flow) Verbatim() bool {
	seen := map[*Field]bool{}
	for _, c := range f.Columns {
		if c.Field == nil || seen[c.Field] || c.conversion.Misfit != "" || !c.Field.Type.Equal(c.Type) {
			return false
		}
		seen[c.Field] = true
	}
	return len(f.Inputs) == 1 && f.where == "" && !f.Aggregates() && f.Staging == f.TargetConn && len(f.Conditions) == 0
}

// Folds reports whether the column's source treats some different texts as equal, as a case-insensitive collation does.
func (c *Column) Folds() bool { return c.Collation != nil }

// Column returns the column that the user means by a name.
func (f *Flow) Column(name mapping.Name) (*Column, error) {
	return find(f.Columns, func(c *Column) string { return c.Name }, name, "column of the mapping")
}

// find resolves a name among items, and reports an unknown one with the nearest that exist.
func find[T any](items []T, nameOf func(T) string, name mapping.Name, what string) (T, error) {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	var none T
	switch i, err := dialect.Resolve(name.Text, names); {
	case err != nil:
		return none, diag.Invalidf(name.Pos, "%w", err)
	case i < 0:
		return none, diag.Unknown(name.Pos, what, name.Text, names)
	default:
		return items[i], nil
	}
}
