package repository

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/export"
)

// interfaceReader turns the interfaces of ODI 10g and 11g into graphs.
type interfaceReader struct {
	*builder
	dataSets       map[id][]export.DataSet
	sources        map[branchKey][]export.SourceTable
	clauses        map[branchKey][]export.Clause
	columns        map[id][]export.TargetColumn
	columnMappings map[id][]export.ColumnMapping
	values         map[id][]export.OptionValue
	options        map[id]*export.Option
	// tables holds the target of each temporary interface.
	tables map[id]*Datastore
}

// branchKey is what sources and clauses belong to: a data set or, in ODI 10g, the interface.
type branchKey struct{ dataSet, whole id }

func keyOf(dataSet, whole id) branchKey {
	if dataSet != 0 {
		return branchKey{dataSet: dataSet}
	}
	return branchKey{whole: whole}
}

func (b *builder) readInterfaces() {
	rows := b.rows
	r := &interfaceReader{
		builder:        b,
		dataSets:       group(rows.SnpDataSet, func(d export.DataSet) id { return d.IPop }),
		columns:        group(rows.SnpPopCol, func(c export.TargetColumn) id { return c.IPop }),
		columnMappings: group(rows.SnpPopMapping, func(m export.ColumnMapping) id { return m.IPopCol }),
		values:         group(rows.SnpUeUsed, func(v export.OptionValue) id { return v.IInstance }),
		options:        index(rows.SnpUserExit, func(o *export.Option) id { return o.IUserExit }),
		sources:        map[branchKey][]export.SourceTable{}, clauses: map[branchKey][]export.Clause{}, tables: map[id]*Datastore{},
	}
	read, run := map[id]bool{}, map[id]bool{}
	for _, row := range rows.SnpSourceTab {
		key := keyOf(row.IDataSet, row.IPop)
		r.sources[key], read[row.IPopSub] = append(r.sources[key], row), true
	}
	for _, row := range rows.SnpPopClause {
		key := keyOf(row.IDataSet, row.IPop)
		r.clauses[key] = append(r.clauses[key], row)
	}
	for _, row := range rows.SnpStep {
		run[row.IPop] = true
	}
	for _, row := range rows.SnpScen {
		run[row.IPop] = true
	}
	for _, row := range rows.SnpPop {
		m := &Mapping{Name: row.PopName, Description: b.text(row.ITxtPopLib).Text, Kind: "interface"}
		m.Folder, m.Project = b.folder(row.IFolder)
		if row.Wstage != "E" && row.ITable == 0 {
			m.Kind, m.Reusable = "temporary interface", read[row.IPop] && !run[row.IPop]
			r.tables[row.IPop] = b.undescribed(row.TableName, b.schema(row.LschemaName, ""))
			r.tables[row.IPop].Temporary = true
			if m.Reusable {
				m.doubtf("No package or scenario runs it, so it is read as a subquery of the interfaces that use it.")
			}
		}
		b.noteRepeats(row.IPop, &m.Findings)
		b.mappings[row.IPop], b.Mappings = m, append(b.Mappings, m)
	}
	for _, row := range rows.SnpPop {
		r.read(b.mappings[row.IPop], row)
	}
}

func (r *interfaceReader) datastore(table id, name, schema string) *Datastore {
	if d := r.datastores[table]; d != nil || name == "" || schema == "" {
		return d
	}
	return r.undescribed(name, r.schema(schema, ""))
}

// branch is the rows of one data set, and the expression that it gives each of the target's columns.
type branch struct {
	output *Point
	exprs  []Expr
}

// through moves the expressions into a component, which then feeds what follows.
func (b branch) through(c *Component, columns []export.TargetColumn) branch {
	for i, e := range b.exprs {
		if !e.Empty() {
			b.exprs[i] = referenceTo(c.Outputs[0].add(columns[i].ColName, e))
		}
	}
	return branch{c.Outputs[0], b.exprs}
}

func (r *interfaceReader) read(m *Mapping, row export.Interface) {
	columns := ordered(r.columns[row.IPop], func(c export.TargetColumn) int { return c.Pos })
	columns = slices.DeleteFunc(columns, func(c export.TargetColumn) bool { return c.IndEnable.Off() })
	dataSets := ordered(r.dataSets[row.IPop], func(d export.DataSet) int { return d.DsOrder })
	if len(dataSets) == 0 {
		dataSets = []export.DataSet{{}}
	}
	var branches []branch
	for _, dataSet := range dataSets {
		branches = append(branches, r.readBranch(m, keyOf(dataSet.IDataSet, row.IPop), columns))
	}
	flow := branches[0]
	if len(branches) > 1 {
		flow = combine(m, dataSets, branches, columns)
	}
	if row.DistinctRows.On() {
		flow = flow.through(m.add(Distinct, "DISTINCT_ROWS", flow.output), columns)
	}
	kind := Table
	if m.Reusable {
		kind = OutputSignature
	}
	target := m.add(kind, row.TableName, flow.output)
	for i, column := range columns {
		if flow.exprs[i].Empty() { // it runs on the target
			flow.exprs[i] = r.text(column.ITxtMap)
		}
		a := target.Outputs[0].add(column.ColName, flow.exprs[i])
		a.Key, a.NotInserted, a.NotUpdated = column.IndKeyUpd.On(), column.IndIns.Off(), column.IndUpd.Off()
		a.CheckNotNull, a.Description = new(column.CheckNotNull.On()), r.text(column.ITxtMapTxt).Text
		for n, flag := range []export.Flag{
			column.IndUd1, column.IndUd2, column.IndUd3, column.IndUd4, column.IndUd5, column.IndUd6, column.IndUd7, column.IndUd8, column.IndUd9, column.IndUd10,
		} {
			if flag.On() {
				a.Tags = append(a.Tags, userFlags[n])
			}
		}
	}
	if !m.Reusable {
		r.readTarget(m, target, row)
	}
}

func (r *interfaceReader) readTarget(m *Mapping, target *Component, row export.Interface) {
	target.Datastore = cmp.Or(r.tables[row.IPop], r.datastore(row.ITable, row.TableName, row.LschemaName))
	if target.Datastore != nil {
		if key := target.Datastore.key(row.KeyName); key != nil {
			target.UpdateKey = key.Columns
		}
	}
	target.MaxErrors = row.MaxErr
	if row.MaxErr != "" && row.MaxErrPrct.On() {
		target.MaxErrors += "%"
		target.doubtf("The error limit %s is read as a percentage.", row.MaxErr)
	}
	target.refuseContext(row.TargCtxCod)
	load := &Load{KM: r.procedure(row.ITrtKim)}
	for _, value := range r.values[row.IPop] {
		switch option := r.options[value.IUserExit]; {
		case value.FkType != "SNP_POP" && value.FkType != "":
		case option == nil && load.KM != nil && load.KM.Defaults == nil:
			target.problemf("The IKM %s is not in the export, so the options that are set have no names. Export the project's KMs too.", load.KM.Name)
		case option != nil && option.ITrt == row.ITrtKim:
			load.Options = append(load.Options, Option{option.UeName, cmp.Or(value.ShortValue, r.text(value.ITxtValue).Text)})
		}
	}
	m.Designs = []*Design{{Loads: map[*Component]*Load{target: load}}}
}

// combine joins the branches with their set operators.
func combine(m *Mapping, dataSets []export.DataSet, branches []branch, columns []export.TargetColumn) branch {
	set := m.add(Set, "DATASETS")
	set.doubtf("It has several data sets. The importer has seen only interfaces with one in real exports.")
	for i, b := range branches {
		input := &Point{Component: set, Name: dataSets[i].DsName, From: b.output}
		if operator := dataSets[i].DsOperator; i > 0 && !choose(&input.Operator, setOperators, operator) {
			set.problemf("The data set %s has the operator %q, which the importer does not know.", input.Name, operator)
		}
		set.Inputs = append(set.Inputs, input)
	}
	combined := branch{set.Outputs[0], make([]Expr, len(columns))}
	for n, column := range columns {
		var exprs []Expr
		for i, b := range branches {
			if e := b.exprs[n]; !e.Empty() {
				e.Input = set.Inputs[i]
				exprs = append(exprs, e)
			}
		}
		if exprs != nil {
			combined.exprs[n] = referenceTo(set.Outputs[0].add(column.ColName, exprs...))
		}
	}
	return combined
}

func (r *interfaceReader) readBranch(m *Mapping, key branchKey, columns []export.TargetColumn) branch {
	var d diagram
	names, rows, sources := scope{components: map[string]*Component{}}, map[*Component]export.SourceTable{}, map[id]*Component{}
	for _, row := range ordered(r.sources[key], func(s export.SourceTable) int { return s.TabOrd }) {
		c := r.readSource(m, row)
		d.sources, names.components[strings.ToUpper(c.Name)], rows[c], sources[row.ISourceTab] = append(d.sources, c), c, row, c
	}
	var having []Expr
	clauses := ordered(r.clauses[key], func(c export.Clause) int { return c.OrdClause })
	for _, clause := range clauses {
		if clause.IndEnable.Off() {
			continue
		}
		condition, left, right := names.resolve(r.text(clause.ITxtSQL)), sources[clause.ITable1], sources[clause.ITable2]
		switch isFilter := clause.ClauseType == "3"; {
		case isFilter && choosesSubscriber(condition):
		case isFilter && condition.Aggregates():
			having = append(having, condition)
		case isFilter:
			c := m.add(Filter, "FILTER")
			c.Condition = condition
			// A source on another server is filtered as it is read, unless that server does the join too.
			joinedThere := slices.ContainsFunc(clauses, func(j export.Clause) bool {
				return j.ClauseType != "3" && j.ExeDb == "S" && (j.ITable1 == clause.ITable1 || j.ITable2 == clause.ITable1)
			})
			d.filters = append(d.filters, filter{c, clause.ExeDb == "S" && rows[left].ISrcSet != 0 && !joinedThere})
		case clause.ClauseType != "1" || left == nil || right == nil:
			m.problemf("The clause %q is of a type that the importer does not know, or joins a table that is missing from the export.", condition.Text)
		default:
			d.joins = append(d.joins, readJoin(m, clause, condition, edge{left: left, right: right}, rows))
		}
	}
	b := branch{output: m.connect(d)}
	for _, column := range columns {
		var e Expr
		for _, mapped := range r.columnMappings[column.IPopCol] {
			if mapped.IDataSet == key.dataSet {
				e = names.resolve(r.text(mapped.ITxtMap))
			}
		}
		// ODI 10g keeps all expressions with the column. Those that read no source stay on the target.
		if own := names.resolve(r.text(column.ITxtMap)); e.Empty() && (len(own.Refs) > 0 || own.Aggregates()) {
			e = own
		}
		b.exprs = append(b.exprs, e)
	}
	if having == nil && !slices.ContainsFunc(b.exprs, Expr.Aggregates) {
		return b
	}
	totals := m.add(Aggregate, "TOTALS", b.output)
	totals.Condition = and(having...)
	return b.through(totals, columns)
}

func readJoin(m *Mapping, clause export.Clause, condition Expr, e edge, rows map[*Component]export.SourceTable) edge {
	e.Component = m.add(Join, e.left.Name+"_"+e.right.Name)
	e.Condition = condition
	switch keepsLeft, keepsRight := clause.IndOuter1.On(), clause.IndOuter2.On(); {
	case rows[e.right].IndLookup.On():
		e.Join = Left
	case rows[e.left].IndLookup.On():
		e.Join = Right
	case keepsLeft && keepsRight:
		e.Join = Full
	case keepsLeft:
		e.Join = Left
		e.doubtf("The outer join of %s and %s is read as keeping all rows of %[1]s.", e.left.Name, e.right.Name)
	case keepsRight:
		e.Join = Right
		e.doubtf("The outer join of %s and %s is read as keeping all rows of %[2]s.", e.left.Name, e.right.Name)
	}
	return e
}

func (r *interfaceReader) readSource(m *Mapping, row export.SourceTable) *Component {
	c := m.add(Table, cmp.Or(row.SrcTabAlias, row.TableName))
	c.Journalized, c.Datastore = row.IndJrn.On(), r.datastore(row.ITable, row.TableName, row.LschemaName)
	c.refuseContext(row.ContextCode)
	inner := r.mappings[row.IPopSub]
	switch {
	case row.IPopSub != 0 && inner == nil:
		c.problemf("The temporary interface behind %s is not in the export. Export it too, and import the files together.", c.Name)
	case inner != nil && inner.Reusable:
		c.Kind, c.Reused, c.Datastore = Reuse, inner, nil
		for _, column := range r.columns[row.IPopSub] {
			c.Outputs[0].add(column.ColName)
		}
	case r.tables[row.IPopSub] != nil:
		c.Datastore = r.tables[row.IPopSub]
	}
	if c.Datastore != nil {
		for _, column := range c.Datastore.Columns {
			c.Outputs[0].add(column.Name)
		}
	}
	return c
}

// refuseContext refuses a datastore that is in one context whichever context the interface runs in.
func (c *Component) refuseContext(code string) {
	if code != "" {
		c.problemf("%s is always taken from the context %s, and here it follows the run's. Give it a connection and a schema of its own.", c.Name, code)
	}
}
