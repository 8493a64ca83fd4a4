package draft

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

func (p *Draft) WorkName(connection, name string) string {
	return p.WorkTable(connection, name).Quote(p.Dialects[connection])
}

// StoreQuery makes a work table of a query's rows, and counts them if given a counter.
func (p *Draft) StoreQuery(connection, table, query string, counter *step.Counter) step.List {
	sql := p.On(connection)
	if !p.CommitsDDL(connection) {
		return slices.Concat(sql.CreateFromQuery(table, query).CountedAs(counter), sql.Analyze(table, nil))
	}
	return slices.Concat(p.Define(connection, table, driver.Subquery(query)), sql.Insert(table, "", query, nil).Named("store").CountedAs(counter), sql.Analyze(table, nil))
}

// Bring makes a query's rows available on a connection, and returns them as a relation.
func (p *Draft) Bring(steps *step.List, from, to, name, query string, columns []dialect.Column) string {
	if from == to {
		return "(" + query + ")"
	}
	carried := slices.Clone(columns)
	for i := range carried {
		var err error
		if carried[i].Type, _, err = p.Dialects[to].Carry(columns[i].Type); err != nil {
			p.Errs.Add(diag.Invalidf(p.Mapping.Staging.Pos, "column %s: %w", columns[i].Name, err))
			return ""
		}
	}
	table := p.WorkName(to, name)
	*steps = append(*steps, p.On(to).CreateWork(table, module.Columns(p.Dialects[to], carried))...)
	*steps = append(*steps, step.Statement{Name: "bring_" + name, Pos: p.Mapping.Staging.Pos, Connection: from, SQL: query,
		Pipe: &step.Pipe{Connection: to, Table: p.WorkTable(to, name), Columns: carried}})
	return table
}

// ReadOwn reads one of kmrun's tables, whose columns may have had to become text, with the types that they have now.
func (p *Draft) ReadOwn(table dialect.TableName, columns []dialect.Column) string {
	query := "SELECT "
	for i, c := range columns {
		if i > 0 {
			query += ", "
		}
		name := p.TargetDialect().Ident(c.Name)
		query += p.TargetDialect().Cast(name, c.Type) + " AS " + name
	}
	return query + " FROM " + table.Quote(p.TargetDialect())
}
