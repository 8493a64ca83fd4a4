package flow

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A mapping's expressions are in the staging area's SQL, and the same text can mean something else at the source: MySQL
// reads || as OR. So the source runs only joins that set columns equal, for which kmrun writes the SQL itself.

// joinAtSource turns the main source and the joins of its server that follow it into one query on that server.
func (b *binder) joinAtSource() {
	f, source := b.flow, b.flow.Inputs[0]
	// A watermark, recycling and mirrors have to see each input's own rows.
	if len(f.Inputs) == 1 || !source.pipedFrom(source.Spec.Connection) || source.Watermark != nil || f.KeepSources || f.Following != nil {
		return
	}
	sources, count := "\nFROM "+source.filteredAtSource(), 1
	for ; count < len(f.Inputs); count++ {
		in := f.Inputs[count]
		on := b.conditionAtSource(in, f.Inputs[:count+1])
		if on == "" {
			break
		}
		sources += "\n" + joinWords[in.Join.Type] + " " + in.filteredAtSource() + " ON " + on
	}
	joined, later := f.Inputs[:count], f.Inputs[count:]
	if count == 1 {
		return
	}
	needed, known := b.fieldsBeyond(joined)
	if !known {
		return
	}
	names, items := map[*Field]string{}, make([]string, len(needed))
	for i, field := range needed {
		names[field] = field.Name
		if other := (scope{inputs: joined}).field(field.Name); other != field {
			names[field] = dialect.Shorten(source.own, dialect.Shorten(source.at, source.at.Fold(field.Input.Spec.As+"."+field.Name)))
		}
		items[i] = field.atSource() + " AS " + source.own.Ident(names[field])
	}
	query := "SELECT " + strings.Join(items, ", ") + sources
	if _, err := b.Catalog.Describe(b.ctx, source.Spec.Connection, query); err != nil {
		// A server may refuse to compare two collations, which the staging area still can.
		if !b.refused(err) {
			b.errs.Add(err)
		}
		return
	}
	b.rewritePieces(func(p piece) {
		p.walk(func(siblings nodes, i int) bool {
			if name, moves := names[siblings[i].field]; moves && (siblings[i].field.Input != source || name != siblings[i].field.Name) {
				siblings[i : i+1].replace(source.alias() + "." + source.at.Ident(name))
			}
			return true
		})
	})
	for i, in := range joined {
		f.Sources[i] = in.clone()
	}
	source.Table, source.query, source.where, source.filter = nil, query, "", nil
	source.Fields, source.names, source.byName = needed, nil, map[string]*Field{}
	for _, field := range needed {
		field.Name, field.Input, field.NotNull = names[field], source, false
		source.names, source.byName[field.Name] = append(source.names, field.Name), field
	}
	f.Inputs = append([]*Input{source}, later...)
}

func (in *Input) clone() *Input {
	cloned := *in
	cloned.Fields = nil
	for _, field := range in.Fields {
		cloned.Fields = append(cloned.Fields, new(*field))
	}
	return &cloned
}

// pipedFrom reports whether the default LKM brings the input from a connection.
func (in *Input) pipedFrom(connection string) bool {
	return in.inDatabase() && in.Loaded() && in.Spec.Connection == connection && in.Spec.LKM.Name.Text == "" && len(in.Spec.LKM.Options) == 0
}

func (in *Input) filteredAtSource() string {
	if in.where == "" {
		return in.origin()
	}
	return "(SELECT * FROM " + in.origin() + where(in.where) + ") " + in.own.Ident(in.Spec.As)
}

func (f *Field) atSource() string {
	return f.Input.own.Ident(f.Input.Spec.As) + "." + f.Input.own.Ident(f.Name)
}

// conditionAtSource writes a join's condition for the main source's server, or gives "" if the join cannot run there.
func (b *binder) conditionAtSource(in *Input, visible []*Input) string {
	if !in.pipedFrom(visible[0].Spec.Connection) || in.Join.Type != mapping.Inner && in.Join.Type != mapping.Left {
		return ""
	}
	var equalities, own []string
	for on := readNodes(in.on, scope{inputs: visible}).bare(); len(on) > 0; on = on[min(len(on), 4):] {
		if len(on) < 3 || !on[1].is("=") || len(on) > 3 && !on[3].is("and") || !comparableAtSource(on[0].field, on[2].field) {
			return ""
		}
		left, right := on[0].field, on[2].field
		if left.Input == in {
			left, right = right, left
		}
		if left.Input != in && right.Input == in {
			own = append(own, right.Name)
		}
		equalities = append(equalities, left.atSource()+" = "+right.atSource())
	}
	// Without an index, MySQL may compare every row with every other.
	if len(own) == 0 || in.own == dialect.MySQL && !indexed(in.Table, own) {
		return ""
	}
	return strings.Join(equalities, " AND ")
}

// comparableAtSource reports whether = between two columns means on any database that their values are equal.
func comparableAtSource(a, b *Field) bool {
	if a == nil || b == nil {
		return false
	}
	x, y := a.source, b.source
	if x.Collation != nil && y.Collation != nil && x.Collation.Name != y.Collation.Name { // PostgreSQL objects only once it runs
		return false
	}
	exact := []dialect.Kind{dialect.Integer, dialect.Decimal}
	plain := []dialect.Kind{dialect.Boolean, dialect.Text, dialect.Enum, dialect.Binary, dialect.Date, dialect.Time, dialect.Timestamp, dialect.TimestampTZ, dialect.UUID}
	if slices.Contains(exact, x.Type.Kind) {
		return slices.Contains(exact, y.Type.Kind)
	}
	return x.Type.Kind == y.Type.Kind && slices.Contains(plain, x.Type.Kind) && !x.Type.IsLongText() && !y.Type.IsLongText()
}

// indexed reports whether MySQL has an index by which it can find a table's rows, given some columns.
func indexed(table *dialect.Table, columns []string) bool {
	return table != nil && (slices.ContainsFunc(table.Uniques, func(u dialect.Unique) bool { return slices.Contains(columns, u.Columns[0]) }) ||
		slices.ContainsFunc(table.ForeignKeys, func(k dialect.ForeignKey) bool { return slices.Contains(columns, k.Columns[0]) }))
}

// fieldsBeyond lists the columns of some inputs that anything but their own joins reads. That is not known if an
// expression takes a whole row, or has a subquery with names of its own.
func (b *binder) fieldsBeyond(joined []*Input) (needed []*Field, known bool) {
	read, known := map[*Field]bool{}, true
	b.rewritePieces(func(p piece) {
		if p.join != nil && slices.Contains(joined, p.join) {
			return
		}
		known = known && len(p.unseen()) == 0
		p.walk(func(siblings nodes, i int) bool {
			known = known && !siblings[i].isSubquery()
			read[siblings[i].field] = true
			return true
		})
	})
	for _, in := range joined {
		needed = append(needed, slices.DeleteFunc(in.Used(), func(field *Field) bool { return !read[field] })...)
	}
	if len(needed) == 0 { // rows cannot travel without a column
		needed = joined[0].Used()[:1]
	}
	return needed, known
}
