package plan

import (
	"slices"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/module"
)

// stageFlow decides what the CKM and the IKM read, and plans storing it if the mode says so.
func (b *builder) stageFlow() {
	f, plan := b.Flow, b.plan
	shape := flow.Shape{Staged: b.staged}
	switch plan.Mode {
	case Streamed:
		b.unchecked = flow.Stub(b.home(), f.Plain())
	case Direct:
		joined, columns := f.Joined(shape)
		b.unchecked = "(" + f.Converted("("+joined+")", columns, false) + ")"
		if source := f.Inputs[0]; source.CanFault() {
			plan.Probe = b.core(b.Home, "guards", "count_faults", operands{Table: b.staged[source]})
		}
	case Staged:
		shape.Faults, shape.Recycle = true, b.recycles() && !b.Static
		if b.hasWaiting() {
			shape.Waiting = b.bring(&plan.Stage, b.Home, b.Staging, "waiting", b.readOwn(b.waitingTable(), b.waitingColumns()), b.waitingColumns())
		}
		plan.Stage = slices.Concat(plan.Stage, b.setup(f), b.guardLookups(f))
		joined, columns := f.Joined(shape)
		converted := f.Converted(b.bring(&plan.Stage, f.Staging, b.Home, "joined", joined, columns), columns, true)
		b.unchecked = b.workName(b.Home, "flow")
		plan.Stage = append(plan.Stage, named("flow", b.store(b.Home, b.unchecked, converted, "read"))...)
		var superseding []Step
		if b.hasWaiting() {
			superseding = b.supersede()
		}
		if b.Window != nil {
			superseding = b.settleFeed(superseding)
		}
		plan.Stage = append(plan.Stage, superseding...)
	}
	visible := f.Plain()
	for _, condition := range f.Conditions {
		visible = append(visible, dialect.Column{Name: condition.Name})
	}
	relation := b.present()
	if j := b.context.Journal; j != nil && b.Strategy.Grain == "key_change" {
		relation, visible = b.unchecked, append(visible, module.Plain([]module.Column{j.Gone, j.Position, j.Sequence, j.CommittedAt})...)
	}
	b.context.Flow = "(SELECT " + dialect.QuoteNames(b.home(), visible) + " FROM " + relation + " f)"
	if source, target := f.Inputs[0], b.target.table; plan.Mode == Direct && source.Table != nil && target != nil {
		b.context.Small = source.Table.Small && (target.Small || b.context.Target.UniqueKey) && source.Table.Name != target.Name
	}
	if plan.Mode == Direct && !f.CanMisfit() {
		b.context.Flow = f.Plainly(shape)
	}
}

// present is the flow without the rows that stand for a journal's deletes.
func (b *builder) present() string {
	if b.Window == nil || !b.Strategy.Removes {
		return b.unchecked
	}
	return "(SELECT * FROM " + b.unchecked + " f WHERE " + flow.GoneColumn + " = 0)"
}

// readOwn reads one of kmrun's tables, whose columns may have had to become text, with the types that they have now.
func (b *builder) readOwn(table dialect.TableName, columns []dialect.Column) string {
	query := "SELECT "
	for i, c := range columns {
		if i > 0 {
			query += ", "
		}
		name := b.home().Ident(c.Name)
		query += b.home().Cast(name, c.Type) + " AS " + name
	}
	return query + " FROM " + table.Quote(b.home())
}

func (b *builder) hasWaiting() bool {
	return b.recycles() && !b.Static && b.past() != nil && b.past().Recycling && b.own[b.waitingTable()] != nil
}

// atHome gives columns of the staging area the types that they have at home.
func (b *builder) atHome(columns []dialect.Column) []dialect.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		var err error
		columns[i].Type, err = b.Flow.Arrived(c.Type)
		b.errs.Add(err)
	}
	return columns
}

// waitingColumns are the source columns of a rejected row, and then how long it has waited and its number.
func (b *builder) waitingColumns() []dialect.Column {
	return append(b.keptColumns(), dialect.Column{Name: flow.RecycledColumn, Type: flow.IntegerType}, dialect.Column{Name: flow.RowColumn, Type: flow.BigintType})
}

func (b *builder) keptColumns() []dialect.Column {
	var columns []dialect.Column
	for _, kept := range b.Flow.Kept() {
		columns = append(columns, dialect.Column{Name: kept.Name, Type: kept.Field.Type})
	}
	return b.atHome(columns)
}

// supersede drops the waiting rows that the flow has a newer row for.
func (b *builder) supersede() []Step {
	var steps []Step
	if len(b.Flow.Key) > 0 && (b.Strategy.Grain != "any" || b.Strategy.Time != "") {
		steps = append(b.core(b.Home, "recycle", "supersede_by_key", operands{SameTime: b.Strategy.Grain == "key_time"}), b.supersedeByDropped()...)
	}
	// Where each source row is read only once, an equal row is another row.
	if readOnce := b.increment.remembers || b.increment.files || b.Window != nil; !readOnce || b.Window == nil && b.increment.past == nil {
		steps = append(steps, b.core(b.Home, "recycle", "supersede_by_value", operands{These: module.Columns(b.home(), b.keptColumns())})...)
	}
	return steps
}

// supersedeByDropped drops the waiting rows whose newer row was read, but has not passed the mapping's filter or joins.
func (b *builder) supersedeByDropped() []Step {
	f, source := b.Flow, b.Flow.Inputs[0]
	if f.Staging != f.Home || b.Strategy.Time != "" || b.Window != nil || len(f.Inputs) == 1 && b.Mapping.Where.Text == "" {
		return nil
	}
	var kept []dialect.Column
	var names []string
	all := f.Kept()
	for _, c := range f.Key {
		i := slices.IndexFunc(all, func(k flow.Kept) bool { return k.Field == c.Field && k.Field.Input == source })
		if i < 0 {
			return nil
		}
		kept, names = append(kept, dialect.Column{Name: all[i].Name, Type: c.Field.Type}), append(names, c.Field.Name)
	}
	these := module.Columns(b.home(), kept)
	return b.core(b.Home, "recycle", "supersede_by_read", operands{These: these, Query: b.renamed(names, these, source.Rows(b.staged))})
}

// keepWaiting replaces the waiting rows by this run's rejects, in the target's transaction.
func (b *builder) keepWaiting() []Step {
	if !b.recycles() {
		return nil
	}
	with := operands{Table: b.waitingTable().Quote(b.home()), These: module.Columns(b.home(), b.waitingColumns())}
	return append(b.core(b.Home, "tables", "clear", with), b.ifChecked(b.core(b.Home, "recycle", "keep_waiting", with))...)
}

func (b *builder) ifChecked(steps []Step) []Step {
	return only("if a row broke a rule", func() bool { return b.tally.Checked }, steps...)
}
