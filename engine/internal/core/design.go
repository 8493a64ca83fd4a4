package core

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// These are the statements of design.sql and audits.sql in km/core, where each is explained. They are about the target
// alone, so they can be rendered while it is described.

// targetOperands are what those statements see. Only the methods of TargetSQL fill them in.
type targetOperands struct {
	*job.IntegrateContext
	// Table is a relation other than the target, and Name the quoted name of an index.
	Table, Name string
	These       []module.Column
	Grant       store.Grant
	// Query, Value and Statement are pieces of SQL.
	Comment, Query, Value, Statement string
	// Kind is the target's, as an inspection has it.
	Kind  string
	Names []string
}

// TargetSQL has a typed method for each of them. A method gives no step if its statement renders blank, or has a mistake,
// which it adds to errs.
type TargetSQL struct {
	d    *describe.Description
	errs *diag.List
}

// NewTargetSQL gives the statements about a target that is being described.
func NewTargetSQL(d *describe.Description, errs *diag.List) TargetSQL { return TargetSQL{d, errs} }

func (t TargetSQL) render(file, name string, with targetOperands) step.List {
	d := t.d
	with.IntegrateContext = d.NewIntegrateContext(module.NewScope(d.TargetDialect(), d.TargetDialect().Ident))
	with.Target = d.ShownTarget()
	from, sql, err := d.Planner.Library.Core(&with.Scope).Render(file, name, &with)
	t.errs.Add(err)
	if sql == "" {
		return nil
	}
	return step.List{step.FromCore(from, d.TargetConn, sql)}
}

// Ask runs a query that one of the methods has given.
func (t TargetSQL) Ask(ctx context.Context, catalog job.Catalog, query step.List) ([]module.Row, error) {
	for stmt := range query.Statements() {
		return catalog.Ask(ctx, stmt)
	}
	return nil, t.errs.Err()
}

func (t TargetSQL) Inspect(roles []string) step.List {
	return t.render("design", "inspect", targetOperands{Names: roles})
}

func (t TargetSQL) InspectView() step.List {
	return t.render("design", "inspect_view", targetOperands{})
}
func (t TargetSQL) Dependents() step.List { return t.render("design", "dependents", targetOperands{}) }

func (t TargetSQL) CreateIndex(name string, columns []module.Column) step.List {
	return t.render("design", "create_index", targetOperands{Name: name, These: columns})
}

func (t TargetSQL) DropIndex(name string) step.List {
	return t.render("design", "drop_index", targetOperands{Name: name})
}

func (t TargetSQL) Grant(grant store.Grant) step.List {
	return t.render("design", "grant", targetOperands{Grant: grant})
}

func (t TargetSQL) Revoke(grant store.Grant) step.List {
	return t.render("design", "revoke", targetOperands{Grant: grant})
}

// Comment is about the target itself, unless it is given a column.
func (t TargetSQL) Comment(text string, column ...module.Column) step.List {
	return t.render("design", "comment", targetOperands{Kind: t.d.TargetKind(), Comment: text, These: column})
}

func (t TargetSQL) MakePartitions(rows string) step.List {
	return t.render("design", "make_partitions", targetOperands{Table: rows})
}

func (t TargetSQL) KeepingViews(statement string) string {
	return t.render("design", "keeping_views", targetOperands{Statement: statement}).SQL()
}

func (t TargetSQL) DropTarget(kind string, forgottenIndexes []string) step.List {
	return t.render("design", "drop_target", targetOperands{Kind: kind, Names: forgottenIndexes})
}

func (t TargetSQL) DropCopy(table string) step.List {
	return t.render("design", "drop_copy", targetOperands{Table: table})
}

func (t TargetSQL) SetViewsAside() step.List {
	return t.render("design", "set_views_aside", targetOperands{})
}

func (t TargetSQL) OutdatedViews() step.List {
	return t.render("design", "outdated_views", targetOperands{})
}

func (t TargetSQL) Restore() step.List    { return t.render("design", "restore", targetOperands{}) }
func (t TargetSQL) EmptyFirst() step.List { return t.render("design", "empty_first", targetOperands{}) }
func (t TargetSQL) EmptyLast() step.List  { return t.render("design", "empty_last", targetOperands{}) }

func (t TargetSQL) AuditQuery(query string) string {
	return t.render("audits", "query", targetOperands{Query: driver.Subquery(query)}).SQL()
}

func (t TargetSQL) AuditFresh(column dialect.Column, oldest time.Time) string {
	d := t.d.TargetDialect()
	with := targetOperands{Table: t.d.Stored.Quoted, These: module.Columns(d, []dialect.Column{column}), Value: flow.Instant(d, oldest)}
	return t.render("audits", "fresh", with).SQL()
}
