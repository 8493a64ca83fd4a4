package draft

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/templating"
	"github.com/kmrun/kmrun/internal/diag"
)

// Binding is a KM in use: its renderer, and what its step attributes mean for this mapping.
type Binding struct {
	*module.Renderer
	draft   *Draft
	scope   *module.Scope
	context any
	// place is where its steps run unless they say otherwise, and SourceConn where on=source runs.
	place, SourceConn string
	// Prefix keeps its work tables and results apart from those of the mapping's other KMs.
	Prefix string
	// EachRule calls do once for each rule, with the context set for it. It gives the rule's name, and its place in the run's summary.
	EachRule func(do func(name string, result int))
	// Create completes the steps that make some work tables, by their names.
	Create map[string]func(step.Statement) step.List
	// Pipe completes a pipe step whose destination the kind knows, and reports whether it did.
	Pipe func(from *module.Step, stmt step.Statement) (step.List, bool)
}

func (p *Draft) Bind(km job.Bound, scope *module.Scope, context any, place, prefix string) *Binding {
	return &Binding{Renderer: km.Renderer(scope, context), draft: p, scope: scope, context: context, place: place, Prefix: prefix}
}

// Steps renders the KM's steps of one phase.
func (k *Binding) Steps(phase module.Phase) step.List {
	if seen := (step.KMContext{KM: k.Module.Title(), Data: k.context}); !slices.Contains(k.draft.Plan.Contexts, seen) {
		k.draft.Plan.Contexts = append(k.draft.Plan.Contexts, seen)
	}
	var steps step.List
	for _, from := range k.Module.Steps {
		connection := k.connection(from)
		if from.Phase != phase || !k.Enabled(from) || connection == "" || !k.Module.Chosen(from, k.draft.Dialects[connection].Name()) {
			continue
		}
		k.scope.Results.Expect(from.Into)
		if !k.followsResult(from) {
			rendered, err := k.render(from, connection)
			k.draft.Errs.Add(err)
			steps = append(steps, rendered...)
			continue
		}
		// An earlier query's result may shape this step, so a failure to render it now proves nothing.
		preview, err := k.render(from, connection)
		planned := step.FromKM(from, connection, "-- rendered once the earlier steps have run")
		for first := range preview.Statements() {
			if first.Sink != nil { // it is the query of if_rows
				continue
			}
			if err == nil {
				planned.SQL, planned.Authored, planned.Pipe, planned.Writes = first.SQL, first.Authored, first.Pipe, first.Writes
			}
			break
		}
		steps = append(steps, step.Deferred{Preview: step.List{planned}, Planner: lateKMStep{k, from, connection}})
	}
	return steps
}

// lateKMStep renders a KM's step once the results that it may read are there.
type lateKMStep struct {
	km         *Binding
	from       *module.Step
	connection string
}

func (l lateKMStep) Plan() (step.List, error) { return l.km.render(l.from, l.connection) }

// followsResult reports whether an earlier step keeps a result, which may shape this one.
func (k *Binding) followsResult(from *module.Step) bool {
	earlier := k.Module.Steps[:slices.Index(k.Module.Steps, from)]
	return slices.ContainsFunc(earlier, func(s *module.Step) bool { return s.Into != "" })
}

func (k *Binding) connection(from *module.Step) string {
	switch from.On {
	case "source":
		if k.SourceConn != "" {
			return k.SourceConn
		}
		if from.Pipe == "" && k.Enabled(from) {
			k.draft.Errs.Add(diag.Invalidf(from.Pos, "step %s runs on the source, but this mapping's source is not a table or a query", from.Name))
		}
	case "staging":
		if k.Module.Kind != module.Load {
			return k.draft.Staging
		}
	case "target":
		return k.draft.TargetConn
	}
	return k.place
}

// render gives a step's statements: one, or one for each rule or row.
func (k *Binding) render(from *module.Step, connection string) (step.List, error) {
	module.SetDialect(k.scope, k.draft.Dialects[connection])
	defer module.SetDialect(k.scope, k.draft.Dialects[k.place])
	var steps step.List
	var errs diag.List
	once := func(rule string, result int) {
		sql, err := k.Render(from)
		errs.Add(k.blameMapping(err))
		if sql == "" {
			return
		}
		planned := step.FromKM(from, connection, sql)
		planned.AtSource, planned.Appends = from.On == "source", len(steps) > 0
		planned.Input, err = k.Input(from)
		errs.Add(err)
		planned.Writes, err = k.modified(from, connection)
		errs.Add(err)
		if from.Each == "rule" {
			planned.Name += " " + rule
			planned.Rule = result + 1
		}
		query, err := k.RowsQuery(from)
		errs.Add(err)
		steps = append(steps, ifRows(query, planned, k.finish(from, planned))...)
	}
	switch from.Each {
	case "":
		once("", 0)
	case "rule":
		k.EachRule(once)
	default:
		for _, row := range k.scope.Results[from.Each] {
			k.scope.Row = row
			once("", 0)
		}
		k.scope.Row = nil
	}
	return steps, errs.Err()
}

// modified gives the quoted name of the table in a step's modifies=, or "".
func (k *Binding) modified(from *module.Step, connection string) (string, error) {
	p := k.draft
	switch kind, name, _ := strings.Cut(from.Modifies, ":"); kind {
	case "target":
		return p.Target.Quote(p.TargetDialect()), nil
	case "work":
		return p.WorkName(connection, k.Prefix+name), nil
	case "state":
		if table := p.Context.State[name]; table != "" {
			return table, nil
		}
		return "", diag.Unknown(from.Pos, "state table", name, slices.Sorted(maps.Keys(p.Context.State)))
	}
	return "", nil
}

// ifRows runs the statements of a step only if a query, which runs where the step does, gives a row.
func ifRows(query string, of step.Statement, body step.List) step.List {
	if query == "" {
		return body
	}
	found := new(step.Probe)
	ask := step.Statement{Name: of.Name + " if_rows", Pos: of.Pos, Connection: of.Connection, AtSource: of.AtSource,
		SQL: query, Authored: query, Sink: found, FirstOnly: true}
	return append(step.List{ask}, step.When("if that gives a row", found, body)...)
}

// blameMapping moves a built-in IKM's `fail` to the mapping, which is what the user has to change.
func (k *Binding) blameMapping(err error) error {
	refusal, refused := errors.AsType[templating.Refusal](err)
	if at, placed := errors.AsType[*diag.Error](err); refused && placed && k == k.draft.Integrator && strings.HasPrefix(at.Pos.File, "builtin:") {
		return diag.Invalidf(k.draft.Mapping.IKM.Name.Pos, "%s: %w", k.Module.Title(), refusal)
	}
	return err
}

// finish applies create= and pipe=.
func (k *Binding) finish(from *module.Step, stmt step.Statement) step.List {
	p := k.draft
	switch {
	case k.Create[from.Create] != nil:
		return k.Create[from.Create](stmt)
	case from.Create != "":
		steps := p.StoreQuery(stmt.Connection, p.WorkName(stmt.Connection, k.Prefix+from.Create), stmt.SQL, stmt.Counter)
		return steps.Edit(func(s *step.Statement) {
			s.Name, s.Pos, s.Optional = strings.TrimSuffix(stmt.Name+" "+s.Name, " store"), stmt.Pos, stmt.Optional
			s.Authored = stmt.Authored
		})
	case from.Pipe != "":
		if k.Pipe != nil {
			if steps, known := k.Pipe(from, stmt); known {
				return steps
			}
		}
		stmt.Pipe = &step.Pipe{Connection: k.place, Table: p.WorkTable(k.place, k.Prefix+from.Pipe)}
		return p.ShortCut(stmt)
	}
	return step.List{stmt}
}

// ShortCut turns a pipe whose two ends are one session into an INSERT.
func (p *Draft) ShortCut(stmt step.Statement) step.List {
	pipe := stmt.Pipe
	if stmt.AtSource || stmt.Connection != pipe.Connection || pipe.Files != nil || stmt.Local.IsLocal() {
		return step.List{stmt}
	}
	speaks := p.Dialects[pipe.Connection]
	overriding := ""
	if pipe.Table == p.Target {
		overriding = p.Context.Target.Overriding()
	}
	for insert := range p.On(pipe.Connection).Insert(pipe.Table.Quote(speaks), overriding, stmt.SQL, module.Columns(speaks, pipe.Columns)).Statements() {
		stmt.SQL, stmt.Writes, stmt.Pipe = insert.SQL, insert.Writes, nil
	}
	return step.List{stmt}
}

// Around adds the KM's steps that run before and after everything else.
func (k *Binding) Around() {
	plan := k.draft.Plan
	plan.Prepare = append(plan.Prepare, k.Steps(module.Prepare)...)
	plan.Cleanup = append(plan.Cleanup, k.Steps(module.Cleanup)...)
}
