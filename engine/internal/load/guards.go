package load

import (
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/step"
)

// GuardLookups stops a flow in which a broken lookup would leave a wrong total.
func (p *Loader) GuardLookups(f *flow.Flow) step.List {
	if !f.GuardsLookups() {
		return nil
	}
	var steps step.List
	for _, lookup := range f.Lookups() {
		message := lookup.Message + " for some rows, so what is computed over them would be wrong; fix the table, or narrow `on`"
		steps = append(steps, step.Statement{Name: lookup.Name, Pos: lookup.Pos, Connection: f.Staging, Assert: true,
			SQL: "SELECT " + p.Dialects[f.Staging].Literal(message) + " FROM (" + f.Violations(lookup, p.Staged) + ") v FETCH FIRST 1 ROWS ONLY"})
	}
	return steps
}

// GuardMisfits stops a flow whose join or total would be wrong for lack of a value that could not travel.
func (p *Loader) GuardMisfits(f *flow.Flow) (steps step.List) {
	for _, guard := range f.MisfitGuards(p.Staged) {
		steps = append(steps, step.Statement{Name: guard.Name, Pos: guard.Pos, Connection: f.Staging, Assert: true, SQL: guard.SQL})
	}
	return steps
}

// Setup gives the statements that a flow's conversions rely on.
func (p *Loader) Setup(f *flow.Flow) step.List {
	var steps step.List
	for _, sql := range f.Setup() {
		steps = append(steps, step.Statement{Name: "conversions", Pos: f.Mapping.Pos, Connection: f.TargetConn, SQL: sql})
	}
	return steps
}
