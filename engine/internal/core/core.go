package core

import (
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// operands are what the engine's own statements see, beside the IKM's context. Only the methods of SQL fill them in.
type operands struct {
	*job.IntegrateContext
	// Table is what the statement is about, and These are some of its columns.
	Table string
	These []module.Column
	// Query, Condition and Value are pieces of SQL, and UpTo bounds a count.
	Query, Condition, Value string
	UpTo                    int64
	Source                  dialect.TableName
	// Index is an entry of an IKM's indexes.
	Index module.Record

	// Stored holds the target's rows, with the columns that this run has yet to add.
	Stored string
	// Present is the flow without a journal's deletes, and Changes the flow with them, if it has any.
	Present, Changes string
	// Rejected holds the rows that the checks took out, and Others any further rows to compare with.
	Rejected, Others string
	// Passed are the columns to give out, where they are not These.
	Passed []module.Column
	// Reasons are rules that rows wait for.
	Reasons []Reason
	// Keyed means that the IKM matches rows by key, Overwrites that it then replaces the values in question, and
	// Snapshot that it removes what the flow lacks. SameTime means that a row gives way only to one of its own time.
	Keyed, Overwrites, Snapshot, SameTime, Recycles bool

	Feed   *Feed
	Mirror *Mirror
	Tables []string
}

// coreScope renders the engine's own statements for one connection.
type coreScope struct {
	*module.CoreRenderer
	context *job.IntegrateContext
}

// Renderer renders the engine's own statements for one plan. Their mistakes go to errs.
type Renderer struct {
	d       *describe.Description
	context *job.IntegrateContext
	tally   *step.Tally
	errs    *diag.List
	scopes  map[string]*coreScope
}

// NewRenderer gives a renderer whose statements on the target's connection see the IKM's context.
func NewRenderer(d *describe.Description, context *job.IntegrateContext, tally *step.Tally, errs *diag.List) *Renderer {
	return &Renderer{d, context, tally, errs, map[string]*coreScope{}}
}

func (r *Renderer) On(connection string) SQL { return SQL{r, connection} }
func (r *Renderer) OnTarget() SQL            { return r.On(r.d.TargetConn) }
func (r *Renderer) OnStaging() SQL           { return r.On(r.d.Staging) }
func (r *Renderer) AboutTarget() TargetSQL   { return NewTargetSQL(r.d, r.errs) }

// SQL has a typed method for each of the engine's own statements, on one connection. A method gives no step if its
// statement renders blank for that database.
type SQL struct {
	renderer   *Renderer
	connection string
}

// write renders a statement that changes the rows of the table that it is about, and says so.
func (c SQL) write(file, name string, with operands) step.List {
	return c.render(file, name, with).Edit(func(s *step.Statement) { s.Writes = with.Table })
}

func (c SQL) render(file, name string, with operands) step.List {
	r, connection := c.renderer, c.connection
	scope := r.scopes[connection]
	if scope == nil {
		scope = &coreScope{context: r.context}
		if connection != r.d.TargetConn {
			scope.context = r.d.NewIntegrateContext(r.d.NewScope(connection, "", r.tally))
		}
		scope.CoreRenderer = r.d.Planner.Library.Core(&scope.context.Scope)
		r.scopes[connection] = scope
	}
	with.IntegrateContext = scope.context
	stmt, sql, err := scope.Render(file, name, &with)
	r.errs.Add(err)
	if sql == "" {
		return nil
	}
	return step.List{step.FromCore(stmt, connection, sql)}
}
