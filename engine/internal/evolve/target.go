package evolve

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Evolver plans creating and altering the target and kmrun's own tables.
type Evolver struct {
	*draft.Draft
	*Design
	alterer Alterer
}

// Alterer is what a commit protocol says about changing a table's columns.
type Alterer interface {
	// AddColumn adds a column to a table, and gives its rows the value fill unless that is empty.
	AddColumn(p *draft.Draft, table string, c module.Column, fill string) step.List
	// Rewrite gives one of kmrun's tables the types of some columns, if they cannot be altered one by one.
	Rewrite(p *draft.Draft, table *dialect.Table, columns []dialect.Column) (steps step.List, rewrites bool)
	// RefuseDDL refuses steps that create or alter the target, if the protocol cannot have them.
	RefuseDDL(*draft.Draft, step.List)
}

// New gives the part of a draft that creates and alters tables.
func New(p *draft.Draft, of *Design, alterer Alterer) *Evolver { return &Evolver{p, of, alterer} }

func (p *Evolver) createIndex(table dialect.TableName, index module.Record) step.List {
	name := dialect.TableName{Schema: table.Schema, Name: dialect.Shorten(p.TargetDialect(), table.Name+"_"+store.Hash(index.Fields["columns"]))}
	return p.OnTarget().CreateIndex(table.Quote(p.TargetDialect()), name.Quote(p.TargetDialect()), index, p.TargetColumns())
}

func (p *Evolver) CreateSchema() step.List {
	if !p.NewSchema {
		return nil
	}
	create := p.OnTarget().CreateSchema(p.TargetDialect().Ident(p.Target.Schema))
	create.Edit(func(s *step.Statement) { s.Serial = true })
	return create
}

// shapeTarget plans making the target or changing its columns. Deferred holds the indexes that are quicker to build
// after the first load.
func (p *Evolver) shapeTarget(header *module.Header) (steps, deferred step.List) {
	if p.Mapping.Target.File != nil {
		return nil, nil
	}
	sql, target := p.OnTarget(), p.Stored.Quoted
	if !p.Stored.Exists {
		steps = sql.CreateTarget(target, p.allProperties(), p.NewColumns())
		steps = slices.Concat(steps.Named("create_table"), p.setDefaults(), p.MakePartitions(""))
		for _, index := range header.Records("indexes") {
			if made := p.createIndex(p.Target, index); index.Flag("deferred") {
				deferred = append(deferred, made...)
			} else {
				steps = append(steps, made...)
			}
		}
		return steps, deferred
	}
	for i, c := range p.Flow.Columns {
		switch {
		case c.Stored == nil:
			steps = append(steps, p.alterer.AddColumn(p.Draft, target, p.Columns[i], "")...)
			steps = append(steps, step.Notef("added column %s (%s) to %s", c.Name, c.Type, p.Target))
			if p.Traits().Resumes && p.Strategy.Repeatable {
				steps = append(steps, step.Notef("the rows of earlier runs have no %s until a run with --reload", c.Name))
			} else if p.Periods.Continues() && !p.Stored.Empty {
				steps = append(steps, p.noteOlderPeriods(c))
			}
		case c.Widened():
			steps = append(steps, p.growColumn(c)...)
		}
	}
	for _, added := range p.Added {
		if !added.Exists {
			steps = append(steps, p.alterer.AddColumn(p.Draft, target, added.Column, added.Fill)...)
			steps = append(steps, step.Notef("added column %s to %s", added.Name, p.Target))
		}
	}
	return slices.Concat(steps, p.setDefaults(), p.setProperties()), nil
}

// noteOlderPeriods says how to fill a new column in the loaded periods. They are not loaded again unasked, since the source
// may no longer have their rows.
func (p *Evolver) noteOlderPeriods(c *flow.Column) step.Node {
	command := "run `kmrun run " + p.Mapping.Name + " --reload`, or give a range with --from and --to"
	if !p.ReplacesPeriods() {
		command = "empty the target and run `kmrun run " + p.Mapping.Name + " --reload`"
	}
	return step.Notef("%s stays NULL in the periods that are already loaded; to fill it, %s", c.Name, command)
}

// shapesEarly reports whether the target has to take its shape before its transaction. Otherwise that is part of the
// transaction, so that a failed run leaves no trace on it.
func (p *Evolver) shapesEarly(prepare step.List) bool {
	bare := p.Stored.Exists && p.Stored.Empty && slices.ContainsFunc(p.Added, func(c describe.AddedColumn) bool { return !c.Exists })
	if p.CommitsDDL(p.TargetConn) && p.Plan.Mode == step.Streamed {
		p.Shaped = true
	}
	return len(prepare) > 0 || bare || p.Shaped || p.checksGrownColumn()
}

// shapeAside has the target take its shape at the start of its transaction, in another session, since that commits. A
// run that the checks refuse then leaves the target alone.
func (p *Evolver) shapeAside(steps step.List) step.List {
	steps.Edit(func(s *step.Statement) { s.Aside = true })
	p.ShapesAside = len(steps) > 0
	return steps
}

// PlaceShape plans giving the target its shape. What can be part of the target's transaction is returned, as the steps
// that precede the IKM's and those that follow them. The rest goes into the plan's Prepare and Publish. A view that rests on
// the target's columns is dropped before they change, and created afterwards.
func (p *Evolver) PlaceShape(header *module.Header, dropView, createView step.List) (before, after step.List) {
	plan := p.Plan
	shape, deferred := p.shapeTarget(header)
	prepare := p.Integrator.Steps(module.Prepare)
	shape, deferred = slices.Concat(p.retractDesign(), shape), slices.Concat(deferred, p.applyDesign())
	p.alterer.RefuseDDL(p.Draft, slices.Concat(shape, deferred))
	shape = append(dropView, shape...)
	if p.CommitsDDL(p.TargetConn) {
		plan.Publish, createView = append(createView, plan.Publish...), nil
	}
	switch {
	case p.shapesEarly(prepare):
		plan.Prepare = slices.Concat(plan.Prepare, shape, deferred, prepare)
		return nil, createView
	case p.CommitsDDL(p.TargetConn):
		return p.shapeAside(slices.Concat(shape, deferred)), nil
	}
	return shape, slices.Concat(deferred, createView)
}

// Remember adds the target's design to the next state.
func (p *Evolver) Remember(next *store.State) {
	next.KeyCollations, next.Properties, next.Design = p.keyCollations(), p.properties(), p.nextDesign()
}

// AnalyzeTarget keeps the mappings that follow from planning their joins blind. It looks at the columns that they
// join on, which leaves the database's own, fuller analysis still due.
func (p *Evolver) AnalyzeTarget() step.List {
	if len(p.Flow.Key) == 0 || p.Mapping.Target.Table == nil {
		return nil
	}
	var estimate int64
	if p.Stored.Table != nil {
		estimate = p.Stored.Table.Rows
	}
	columns := slices.Concat(p.Context.Key, p.AddedColumns())
	steps := p.OnTarget().Analyze(p.Stored.Quoted, columns)
	steps.Edit(func(s *step.Statement) { s.Optional = true })
	return step.When("if the target has more than doubled", step.AtLeast{Counter: step.Inserted, N: max(draft.AnalyzeFrom, estimate)}, steps)
}
