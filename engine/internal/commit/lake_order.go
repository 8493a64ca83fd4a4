package commit

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/record"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// oneWrite fits the steps of the target's transaction to a lake. One statement may change the target, and is held back
// until all the others have run. Those may change work tables, and lasting tables of kmrun's that can be taken back.
type oneWrite struct {
	*record.Recorder
	held     step.List
	heldName string
	// heldFrom is the held statement's place among the KM's steps.
	heldFrom int
}

// Arrange holds the target's one statement back until all the others have run.
func (lakeCommit) Arrange(p *record.Recorder, steps step.List) step.List {
	// Previews show most mistakes before anything runs. What is rendered later is judged at its turn.
	preview := &oneWrite{Recorder: p}
	o := &oneWrite{Recorder: p}
	var admitted step.List
	for place, node := range steps {
		inTurn, _ := o.admit(place, step.List{node}) // its preview has the same mistakes
		admitted = append(admitted, inTurn...)
		for s := range (step.List{node}).Statements() {
			_, err := preview.admit(place, step.List{s})
			p.Errs.Add(err)
		}
	}
	if len(o.held) > 0 {
		return append(admitted, o.held...)
	}
	return append(admitted, step.Deferred{Planner: o})
}

// Plan gives the held statement, if a deferred step has had it.
func (o *oneWrite) Plan() (step.List, error) { return o.held, nil }

// admit gives those of the steps at one place that can run in their turn.
func (o *oneWrite) admit(place int, steps step.List) (admitted step.List, err error) {
	for _, node := range steps {
		switch n := node.(type) {
		case step.Deferred:
			n.Planner = admitLater{o, place, n.Planner}
			node = n
		case step.If:
			heldBefore := len(o.held)
			n.Body, err = o.admit(place, n.Body)
			if len(o.held) > heldBefore { // the held statement takes its condition along
				o.held = step.When(n.Label, n.Condition, o.held)
			}
			node = n
		case step.Statement:
			err = o.judge(place, &n)
			if n.Intent != nil {
				o.held, o.heldName, o.heldFrom = step.List{n}, n.Name, place
				continue
			}
			node = n
		}
		if err != nil {
			return nil, err
		}
		admitted = append(admitted, node)
	}
	return admitted, nil
}

// admitLater admits deferred steps once they are planned.
type admitLater struct {
	*oneWrite
	place int
	inner step.Planner
}

func (a admitLater) Plan() (step.List, error) {
	steps, err := a.inner.Plan()
	if err != nil {
		return nil, err
	}
	return a.admit(a.place, steps)
}

// judge finds out what a step changes, and refuses what could not be taken back. The engine's statements say what they
// write. A KM's text has to be read: Trino writes rows only in a statement that starts with its verb, and any statement that
// is not recognized is refused.
func (o *oneWrite) judge(place int, stmt *step.Statement) error {
	tokens := sqltext.Tokens(stmt.Authored)
	table, changes := o.written(*stmt)
	if stmt.Authored == stmt.SQL {
		table, changes = changedTable(tokens)
	}
	connection := stmt.Connection
	if pipe := stmt.Pipe; pipe != nil {
		table, changes, connection = pipe.Table, pipe.File == nil, pipe.Connection
	}
	switch {
	case connection == o.TargetConn && changes && o.isTarget(table):
		if len(o.held) > 0 || stmt.Pipe != nil {
			return secondWrite(stmt.Pos, "step "+stmt.Name, o.TargetConn)
		}
		stmt.Lasting, stmt.Intent = o.Target, lakeIntent{o.Recorder, stmt.Counter}
	case stmt.Connection == o.TargetConn && len(o.held) > 0 && place >= o.heldFrom && slices.ContainsFunc(append(namedTables(tokens), bareTables(tokens)...), o.isTarget):
		return diag.Invalidf(stmt.Pos, "step %s uses the target after step %s has changed it, which has to come last, since connection %s %w", stmt.Name, o.heldName, o.TargetConn, job.ErrOneCommit).
			WithHint("put it before=%s, or give it phase=publish to run it after the commit", o.heldName)
	case !changes || connection == "" || !job.IsLake(o.Dialects[connection]) || o.isScratch(connection, table):
	case connection == o.TargetConn && slices.ContainsFunc(o.lastingTables(), func(own dialect.TableName) bool { return sameTable(own, table) }):
		stmt.Lasting = table
	default:
		return diag.Invalidf(stmt.Pos, "step %s changes something other than the target's rows, which a failed run could not undo, since connection %s %w",
			stmt.Name, connection, job.ErrOneCommit).
			WithHint("give it phase=prepare or phase=publish, or keep its rows in a table under `state` in the KM's header")
	}
	return nil
}

// written finds the table that one of the engine's statements changes. The name is empty
// for a table that the run does not know.
func (o *oneWrite) written(s step.Statement) (table dialect.TableName, changes bool) {
	for _, known := range slices.Concat(o.lastingTables(), o.WorkTables[s.Connection], []dialect.TableName{o.Target}) {
		if s.Writes == known.Quote(o.Dialects[s.Connection]) {
			return known, true
		}
	}
	return table, s.Writes != ""
}

func (o *oneWrite) isTarget(table dialect.TableName) bool {
	if table.Schema == "" {
		table.Schema = o.Target.Schema
	}
	return o.Mapping.Target.Table != nil && sameTable(table, o.Target)
}

// isScratch reports whether a failed run may leave a table as it is.
func (o *oneWrite) isScratch(connection string, table dialect.TableName) bool {
	return sameTable(table, o.ErrorTable()) || strings.EqualFold(table.Schema, o.Names.Schema) && strings.HasPrefix(table.Name, o.WorkPrefix(o.Setting, connection))
}

// lastingTables are those of kmrun's whose rows have to agree with the target's.
func (o *oneWrite) lastingTables() []dialect.TableName {
	tables := []dialect.TableName{o.WaitingTable(), o.BoundaryTable(), o.UnmatchedTable()}
	for _, state := range o.StateTables {
		tables = append(tables, state.Table)
	}
	return tables
}

func sameTable(a, b dialect.TableName) bool {
	return strings.EqualFold(a.Schema, b.Schema) && strings.EqualFold(a.Name, b.Name)
}

// changedTable names what a statement changes. The name is empty if the statement does not start with it.
func changedTable(tokens []sqltext.Token) (table dialect.TableName, changes bool) {
	if written := writtenTables(tokens); len(written) > 0 {
		return written[0], true
	}
	if len(tokens) == 0 || slices.ContainsFunc([]string{"select", "with", "values", "table", "(", "set", "reset", "show"}, tokens[0].Is) {
		return table, false
	}
	// Only a work table may be made or altered here, since recovery goes by the snapshots that hold rows.
	if named := namedTables(tokens); len(named) > 0 && strings.HasPrefix(named[0].Name, job.WorkStart) && !tokens[0].Is("call") {
		return named[0], true
	}
	return table, true
}

// namedTables gives every two names that have a dot between them.
func namedTables(tokens []sqltext.Token) []dialect.TableName {
	var names []dialect.TableName
	for i := 1; i+1 < len(tokens); i++ {
		if tokens[i].Is(".") {
			names = append(names, dialect.TableName{Schema: tokens[i-1].Text, Name: tokens[i+1].Text})
		}
	}
	return names
}

// bareTables gives the names without a schema that follow FROM or JOIN.
func bareTables(tokens []sqltext.Token) []dialect.TableName {
	var names []dialect.TableName
	for i := 1; i < len(tokens); i++ {
		if before := tokens[i-1]; (before.Is("from") || before.Is("join")) && (i+1 == len(tokens) || !tokens[i+1].Is(".")) {
			names = append(names, dialect.TableName{Name: tokens[i].Text})
		}
	}
	return names
}

// writtenTables names the tables whose rows a KM's statement changes.
func writtenTables(tokens []sqltext.Token) []dialect.TableName {
	var tables []dialect.TableName
	for i, token := range tokens {
		if !slices.ContainsFunc([]string{"insert", "update", "delete", "merge", "truncate"}, token.Is) || i > 0 && !tokens[0].Is("with") {
			continue
		}
		for rest := tokens[i+1:]; len(rest) > 0; rest = rest[1:] {
			if slices.ContainsFunc([]string{"into", "from", "table", "only", "or", "replace", "ignore", ","}, rest[0].Is) {
				continue
			}
			var name dialect.TableName
			for ; len(rest) > 2 && rest[1].Is("."); rest = rest[2:] {
				name.Schema = rest[0].Text
			}
			name.Name = rest[0].Text
			if tables = append(tables, name); !token.Is("truncate") {
				break
			}
		}
	}
	return tables
}

func secondWrite(pos diag.Pos, what, targetConn string) *diag.Error {
	return diag.Invalidf(pos, "%s changes the target in a second statement, and connection %s %w", what, targetConn, job.ErrOneCommit).
		WithHint("make all the changes with one MERGE; to replace a part of the target, give it a `where` and use `ikm: {use: append, truncate: true}`")
}
