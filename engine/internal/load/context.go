package load

import (
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
)

// loadContext is what an LKM's templates see.
type loadContext struct {
	module.Scope
	// Source is the query that reads the needed rows and columns on the source's connection, or a file's path as a literal.
	Source string
	// Work is the table that the LKM has to make and fill, which is also `work "rows"`.
	Work   string
	Origin originView
	// Staging is the connection that has Work.
	Staging Address

	input  *flow.Input
	filter string
}

// SourceFrom is Source for reading in the staging area, through a relation that stands for the source's table.
func (c *loadContext) SourceFrom(relation string) string {
	return c.input.ExtractFrom(relation, c.filter)
}

// originView says where a source's rows are.
type originView struct {
	Connection, Dialect string
	// Schema, Table and Columns are set for a table, and Files for a file source.
	Schema, Table string
	Columns       []module.Column
	Files         []string
	// Link is a private, quoted name that all of a mapping's sources on one connection share.
	Link string
	// Readers is how many of the mapping's sources are on the connection.
	Readers int
	Address
}

func (p *Loader) originView(in *flow.Input) originView {
	at, connection := p.Dialects[in.At], in.Spec.Connection
	view := originView{Connection: connection, Address: p.address(connection), Readers: readers(p.Flow.Inputs, connection)}
	for _, entry := range in.Files.Files {
		view.Files = append(view.Files, entry.Path)
	}
	if connection == "" {
		return view
	}
	view.Dialect, view.Link = in.Dialect().Name(), at.Ident(p.PrivateTable(in.At, "link_"+connection).Name)
	if in.Table != nil {
		view.Schema, view.Table = in.Table.Name.Schema, in.Table.Name.Name
		for _, field := range in.Fields {
			carried, _, err := at.Carry(field.Origin)
			if err != nil {
				carried = dialect.Type{Kind: dialect.Text}
			}
			view.Columns = append(view.Columns, module.NewColumn(at, field.Name, carried))
		}
	}
	return view
}
