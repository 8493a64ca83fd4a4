package commit

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// AddColumn may add the column under another name, and rename it last. A filled one must not show before every row has
// its value, and Iceberg would take a dot in a new column's name for the path to a part of a row.
func (lakeCommit) AddColumn(p *draft.Draft, table string, c module.Column, fill string) step.List {
	if (fill == "" || p.Stored.Empty) && !strings.Contains(c.Name, ".") {
		return transactionCommit{}.AddColumn(p, table, c, fill)
	}
	unfinished := module.NewColumn(p.TargetDialect(), flow.HiddenPrefix+"unfinished", module.Plain([]module.Column{c})[0].Type)
	sql := p.OnTarget()
	return slices.Concat(sql.DropColumn(table, unfinished), transactionCommit{}.AddColumn(p, table, unfinished, fill), sql.RenameColumn(table, unfinished, c))
}

// Rewrite makes the table anew, since a lake can hardly alter a type, and takes no other value for a text column. An old
// value that does not fit is refused, unless the table can do without it.
func (lakeCommit) Rewrite(p *draft.Draft, table *dialect.Table, columns []dialect.Column) (step.List, bool) {
	lossy := sameTable(table.Name, p.ErrorTable()) || sameTable(table.Name, p.BoundaryTable())
	d, name := p.TargetDialect(), table.Name.Quote(p.TargetDialect())
	these := module.Columns(d, table.Columns)
	var steps step.List
	changed := false
	for i, old := range table.Columns {
		these[i].Expr = these[i].String()
		at := slices.IndexFunc(columns, func(c dialect.Column) bool { return strings.EqualFold(c.Name, old.Name) })
		if at < 0 || dialect.Widens(columns[at].Type, old.Type) {
			continue
		}
		to := dialect.Stored(d, columns[at].Type)
		conversion, err := d.Convert(these[i].String(), old.Type, to)
		if err != nil {
			conversion, err = d.Convert(d.Text(these[i].String(), old.Type), flow.TextType, to)
		}
		p.Errs.Add(err)
		if conversion.Misfit != "" && !lossy {
			message := "column " + old.Name + " of " + table.Name.String() + " has values that its new type " + to.String() + " cannot hold; fix or delete those rows"
			steps = append(steps, step.Statement{Name: "fits " + old.Name, Pos: p.Mapping.Pos, Connection: p.TargetConn, Assert: true,
				SQL: "SELECT " + d.Literal(message) + " FROM " + name + " WHERE " + conversion.Misfit + " FETCH FIRST 1 ROWS ONLY"})
		}
		these[i].Expr, changed = conversion.Value, true
	}
	if !changed {
		return nil, true
	}
	return append(steps, p.OnTarget().Rewrite(name, these)...), true
}
