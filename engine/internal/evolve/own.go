package evolve

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// ownTable plans changes to one of kmrun's tables, which commit one by one before the load.
type ownTable struct {
	draft *draft.Draft
	name  string
}

func (p *Evolver) ownTable(name dialect.TableName) ownTable {
	return ownTable{p.Draft, name.Quote(p.TargetDialect())}
}

func (t ownTable) add(steps step.List) { t.draft.Plan.Prepare = append(t.draft.Plan.Prepare, steps...) }

func (t ownTable) column(c dialect.Column) module.Column {
	return module.NewColumn(t.draft.TargetDialect(), c.Name, c.Type)
}

func (t ownTable) create(columns []dialect.Column) {
	t.add(t.draft.OnTarget().CreateTable(t.name, module.Columns(t.draft.TargetDialect(), columns)))
}

func (t ownTable) addColumn(c dialect.Column) {
	t.add(t.draft.OnTarget().AddColumn(t.name, t.column(c)))
}
func (t ownTable) changeType(c dialect.Column) {
	t.add(t.draft.OnTarget().ChangeType(t.name, t.column(c)))
}

func (t ownTable) renameColumn(from, to dialect.Column) {
	t.add(t.draft.OnTarget().RenameColumn(t.name, t.column(from), t.column(to)))
}

// PrepareErrorTable makes the mapping's error table, or fits it to the flow's columns.
func (p *Evolver) PrepareErrorTable() {
	p.Fit(p.ErrorTable(), p.ErrorColumns(), true)
	if !p.CommitsDDL(p.TargetConn) {
		p.Plan.ErrorTable = slices.Clone(p.Plan.Prepare)
	}
}

// PrepareStates does the same for the IKM's state tables.
func (p *Evolver) PrepareStates() {
	for _, state := range p.StateTables {
		if p.OwnTables[state.Table] != nil && !p.Stored.Exists {
			p.Plan.Prepare = append(p.Plan.Prepare, p.OnTarget().Clear(state.Table.Quote(p.TargetDialect()))...)
		}
		p.Fit(state.Table, state.Columns, false)
		if p.OwnTables[state.Table] == nil && state.Index != "" {
			p.Plan.Prepare = append(p.Plan.Prepare, p.createIndex(state.Table, module.Record{Fields: map[string]string{"columns": state.Index}})...)
		}
	}
}

// Fit plans making a table of kmrun's, or changing it to hold these columns. With orText, a column whose old values
// the new type might not hold becomes text.
func (p *Evolver) Fit(name dialect.TableName, columns []dialect.Column, orText bool) {
	own := p.ownTable(name)
	table := p.OwnTables[name]
	if table == nil {
		own.create(columns)
		return
	}
	steps, rewritten := p.alterer.Rewrite(p.Draft, table, columns)
	p.Plan.Prepare = append(p.Plan.Prepare, steps...)
	stored := make(map[string]dialect.Column, len(table.Columns))
	for _, c := range table.Columns {
		stored[strings.ToLower(c.Name)] = c
	}
	for _, c := range columns {
		p.resumeRetyping(name, stored, c)
		switch old, exists := stored[strings.ToLower(c.Name)]; {
		case !exists:
			p.Plan.Prepare = append(p.Plan.Prepare, p.alterer.AddColumn(p.Draft, own.name, own.column(c), "")...)
		case p.TargetDialect().Ident(old.Name) != p.TargetDialect().Ident(c.Name):
			own.renameColumn(old, c)
		}
		switch old, exists := stored[strings.ToLower(c.Name)]; {
		case !exists || rewritten || dialect.Widens(c.Type, old.Type) || dialect.StoredAs(p.TargetDialect(), c.Type, old.Type):
		case orText:
			p.retype(name, old, c)
		default:
			own.changeType(c)
		}
	}
}

// retype plans changing a column of kmrun's so that it holds both its old values and those of a new type, as text if
// nothing else does.
func (p *Evolver) retype(table dialect.TableName, old, c dialect.Column) {
	c.Type = holdingBoth(old.Type, c.Type)
	if c.Type.Equal(old.Type) {
		return
	}
	if !p.TargetDialect().Features().OnlyWidens {
		p.ownTable(table).changeType(c)
		return
	}
	aside := dialect.Column{Name: asideName(c), Type: old.Type}
	p.ownTable(table).renameColumn(old, aside)
	p.ownTable(table).addColumn(c)
	p.moveValues(table, aside, c)
}

func holdingBoth(old, now dialect.Type) dialect.Type {
	switch {
	case now.IsLongText() || !old.Equal(flow.TextType) && dialect.Widens(old, now):
		return now
	case old.IsLongText():
		return old
	}
	return flow.TextType
}

// asideName is where a column's values wait while it is replaced.
func asideName(c dialect.Column) string { return flow.HiddenPrefix + "old_" + store.Hash(c.Name) }

// resumeRetyping finishes replacing a column, if an earlier run ended in the middle of that, and notes the outcome in stored.
func (p *Evolver) resumeRetyping(table dialect.TableName, stored map[string]dialect.Column, c dialect.Column) {
	if !p.TargetDialect().Features().OnlyWidens {
		return
	}
	aside, begun := stored[asideName(c)]
	if !begun {
		return
	}
	replacement, added := stored[strings.ToLower(c.Name)]
	if !added {
		replacement = dialect.Column{Name: c.Name, Type: holdingBoth(aside.Type, c.Type)}
		stored[strings.ToLower(c.Name)] = replacement
		p.ownTable(table).addColumn(replacement)
	}
	p.moveValues(table, aside, replacement)
}

func (p *Evolver) moveValues(table dialect.TableName, from, to dialect.Column) {
	conversion, err := p.TargetDialect().Convert(p.TargetDialect().Ident(from.Name), from.Type, to.Type)
	p.Errs.Add(err)
	own := p.ownTable(table)
	own.add(p.OnTarget().FillColumn(own.name, conversion.Value, own.column(to)))
	own.add(p.OnTarget().DropColumn(own.name, own.column(from)))
}
