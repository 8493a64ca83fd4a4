package core

import (
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// These are the statements of tables.sql and sequences.sql in km/core, where each is explained.

func (c SQL) CreateSchema(schema string) step.List {
	return c.render("tables", "create_schema", operands{Table: schema})
}

func (c SQL) CreateTable(table string, columns []module.Column) step.List {
	return c.render("tables", "create_table", operands{Table: table, These: columns})
}

func (c SQL) CreateTarget(table, properties string, columns []module.Column) step.List {
	return c.render("tables", "create_target", operands{Table: table, Value: properties, These: columns})
}

func (c SQL) SetProperty(table, property string) step.List {
	return c.render("tables", "set_property", operands{Table: table, Value: property})
}

func (c SQL) CreateIndex(table, name string, index module.Record, columns []module.Column) step.List {
	return c.render("tables", "create_index", operands{Table: table, Value: name, Index: index, These: columns})
}

func (c SQL) FillColumn(table, value string, column module.Column) step.List {
	return c.render("tables", "fill_column", operands{Table: table, Value: value, These: []module.Column{column}})
}

func (c SQL) AddColumn(table string, column module.Column) step.List {
	return c.render("tables", "add_column", operands{Table: table, These: []module.Column{column}})
}

func (c SQL) ChangeType(table string, column module.Column) step.List {
	return c.render("tables", "change_type", operands{Table: table, These: []module.Column{column}})
}

func (c SQL) DropColumn(table string, column module.Column) step.List {
	return c.render("tables", "drop_column", operands{Table: table, These: []module.Column{column}})
}

func (c SQL) RefuseAny(table, condition, message string) step.List {
	return c.render("tables", "refuse_any", operands{Table: table, Condition: condition, Value: message})
}

func (c SQL) Rewrite(table string, columns []module.Column) step.List {
	return c.render("tables", "rewrite", operands{Table: table, These: columns})
}

func (c SQL) Clear(table string) step.List {
	return c.write("tables", "clear", operands{Table: table})
}

func (c SQL) Insert(table, overriding, query string, columns []module.Column) step.List {
	return c.write("tables", "insert", operands{Table: table, Value: overriding, Query: query, These: columns})
}

func (c SQL) Analyze(table string, columns []module.Column) step.List {
	return c.render("tables", "analyze", operands{Table: table, These: columns})
}

func (c SQL) WalkIndexes(source dialect.TableName, column string) step.List {
	return c.render("tables", "walk_indexes", operands{Source: source, Value: column})
}

func (c SQL) PlanAsUsual() step.List { return c.render("tables", "plan_as_usual", operands{}) }

func (c SQL) IndexCollatedKey(name string) step.List {
	return c.render("tables", "index_collated_key", operands{Value: name})
}

func (c SQL) SetDefault(table, sequence string, column module.Column) step.List {
	return c.render("sequences", "set_default", operands{Table: table, Value: sequence, These: []module.Column{column}})
}

func (c SQL) NumberRows(table, sequence string, column module.Column) step.List {
	return c.render("sequences", "number_rows", operands{Table: table, Value: sequence, These: []module.Column{column}})
}

func (c SQL) RenameColumn(table string, from, to module.Column) step.List {
	return c.render("tables", "rename_column", operands{Table: table, These: []module.Column{from, to}})
}

func (c SQL) CreateWork(table string, columns []module.Column) step.List {
	made := step.WorkTable{Name: table, Columns: module.Plain(columns)}
	return c.creates(made, "", c.render("tables", "create_work", operands{Table: table, These: columns}))
}

func (c SQL) CreateFromQuery(table, query string) step.List {
	made := step.WorkTable{Name: table, Query: query}
	return c.creates(made, query, c.render("tables", "store", operands{Table: table, Query: query}))
}

func (c SQL) CreateLike(table, relation string) step.List {
	made := step.WorkTable{Name: table, Query: "SELECT * FROM " + relation + " q"}
	return c.creates(made, "", c.render("tables", "define", operands{Table: table, Query: relation}))
}

// creates says on a statement which work table it makes, and how a stream can use the one that its last batch has left.
// Rows is the query that fills the table, if any.
func (c SQL) creates(table step.WorkTable, rows string, steps step.List) step.List {
	if c.renderer.d.KeepsWork() && c.renderer.d.Dialects[c.connection].Features().Transactions {
		table.Clear = c.Clear(table.Name).SQL()
		if rows != "" {
			table.Fill = c.Insert(table.Name, "", rows, nil).SQL()
		}
	}
	return steps.Edit(func(s *step.Statement) { s.Creates = &table })
}
