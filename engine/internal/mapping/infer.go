package mapping

import (
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
)

// Inference is a lookup's request to add a placeholder to its table for each row that has no match.
type Inference struct {
	Pos diag.Pos
	// Values have expressions over the inputs before the lookup.
	Values []Column `yaml:"infer" as:"columns" help:"Adds a placeholder to the lookup's table: each column of its key, and any other, with an SQL expression."`
}

// Expressions lists the SQL of the values. An Inference that is nil has none.
func (i *Inference) Expressions() (all []SQL) {
	if i != nil {
		for _, value := range i.Values {
			all = append(all, value.Expr)
		}
	}
	return all
}

func (i *Inference) settle(l *loader, w written) {
	i.Pos = w.key.Pos
	if i.Values == nil {
		l.failf(i.Pos, "`missing` needs the key of the placeholder").hint("write missing: {infer: {KEY: EXPRESSION}}")
	}
	for _, value := range w.record["infer"].Value.Fields {
		if value.Value.Kind == Map || value.Value.Kind == Null {
			l.failf(value.Name.Pos, "%s needs an SQL expression", value.Name.Text)
		}
	}
}

// GetsPlaceholders reports whether a lookup of some mapping infers members of a table.
func (p *Project) GetsPlaceholders(t *Table) bool { return t != nil && p.inferred[tableLocation(t)] }

// DimensionOf is the mapping to whose target a join adds placeholders. It is nil if the join adds none, or if its table only
// stands in for that target, as in a test or under --defer, since nothing may be written there.
func (p *Project) DimensionOf(join *Join) *Mapping {
	if join.Infer == nil || join.Source.Table == nil {
		return nil
	}
	if writers := p.Writers(join.Source.Table); len(writers) == 1 && writers[0].Target.Table.Is(join.Source.Table) && slices.Contains(p.Mappings, writers[0]) {
		return writers[0]
	}
	return nil
}

// noteInferences finds the tables that get placeholders.
func (l *loader) noteInferences() {
	l.inferred = map[location]bool{}
	for _, m := range l.Mappings {
		for _, join := range m.Joins {
			if join.Infer == nil || join.Source.Table == nil {
				continue
			}
			l.inferred[tableLocation(join.Source.Table)] = true
			if writers := l.Writers(join.Source.Table); len(writers) != 1 || slices.Contains(writers, m) {
				l.failf(join.Infer.Pos, "a placeholder needs a table that exactly one other mapping of the project loads").
					hint("that mapping's IKM adds the placeholder to %s, and later fills it in", join.Source.Table.Name)
			}
		}
		m.Walk(func(source *Source) bool {
			if source.Mapping == nil {
				return true
			}
			for _, join := range source.Mapping.Joins {
				if join.Infer != nil {
					l.failf(source.Pos, "mapping %s adds placeholders with `missing`, so it cannot be reused", source.Mapping.Name).
						hint("read its target, or move its lookup to this mapping")
				}
			}
			return true
		})
	}
}
