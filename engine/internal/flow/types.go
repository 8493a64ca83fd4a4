package flow

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Portable types of kmrun's own columns.
var (
	TextType    = dialect.Type{Kind: dialect.Text}
	IntegerType = dialect.Type{Kind: dialect.Integer, Bits: 32}
	BigintType  = dialect.Type{Kind: dialect.Integer, Bits: 64}
)

// TypeOrigin says where a column of the target got its type.
type TypeOrigin int

const (
	// Chosen is a type that the table's owner gave the column. Values are made to fit it.
	Chosen TypeOrigin = iota
	// FromFlow is a type that the flow had, so it grows with the flow.
	FromFlow
	// Inferred is FromFlow where the type is known to be the source's own, and not one that a file was made to fit.
	Inferred
)

// measuredDigits is the precision of a decimal whose type is taken from a file's values.
const measuredDigits = 38

// parsedKinds are the kinds that a file reader can make of text.
var parsedKinds = []dialect.Kind{dialect.Boolean, dialect.Integer, dialect.Decimal, dialect.Float, dialect.Text, dialect.Binary,
	dialect.Date, dialect.Time, dialect.Timestamp, dialect.TimestampTZ, dialect.UUID, dialect.JSON}

func (b *binder) settleInputs() {
	for _, in := range b.flow.Inputs {
		if b.flow.KeepSources && !in.IsLookup() {
			for _, field := range in.Fields {
				field.used, field.OnlyKept = true, !field.used
			}
		}
		b.settle(in)
		b.checkPickOrder(in)
	}
}

// settle gives each used column of an input the type that it has where it is needed.
func (b *binder) settle(in *Input) {
	if in.Spec.Distinct {
		in.useAll()
	}
	if len(in.Used()) == 0 && len(in.Fields) > 0 {
		in.Fields[0].use(false) // rows cannot travel without a column
	}
	if in.Members != nil {
		b.settleUnion(in)
		return
	}
	for _, field := range in.Used() {
		var err error
		switch {
		case in.Spec.File != nil:
			field.Type, err = field.typeInFile()
		case in.Loaded() || in.Spec.Journal != nil:
			field.Type, err = field.typeAfterTransfer(b.flow.Caution.refused(field.Name) || in.Spec.Journal != nil && b.flow.feedOf(in.Spec).Overflows[field.Name].Name != "")
		}
		if err != nil {
			b.errs.Add(diag.Invalidf(in.Spec.Pos, "column %s: %w", field.Name, err).WithHint("give it `type: text`, convert it in a query, or leave it out"))
		}
	}
}

// typeInFile is the declared type, else the existing target's unless the file has outgrown that, else the file's own.
func (f *Field) typeInFile() (dialect.Type, error) {
	wishes := f.wanted
	model := f.Input.Spec.Model
	// A type that was only proposed must not respell what a target has so far kept as text.
	keptAsText := model != nil && model.Reversed() && slices.ContainsFunc(wishes, func(w wish) bool { return w.Kind == dialect.Text })
	if declared := modelColumn(model, f.Name); declared.Type.Text != "" && !slices.ContainsFunc(wishes, isDeclared) && !keptAsText {
		t, err := f.Input.at.ParseType(declared.Type.Text)
		if err != nil {
			return t, err
		}
		wishes, f.Proposed = []wish{{Type: t, declared: true}}, model.Reversed() && !declared.Padded
	}
	if slices.ContainsFunc(wishes, isDeclared) {
		wishes = slices.DeleteFunc(slices.Clone(wishes), func(w wish) bool { return !w.declared })
	}
	t := f.Origin
	wishes = slices.DeleteFunc(slices.Clone(wishes), func(w wish) bool {
		return !w.declared && (dialect.StoredAs(f.Input.at, t, w.Type) || f.outgrows(w))
	})
	// Target columns that disagree each convert the file's own value.
	if len(wishes) > 0 && slices.Contains(parsedKinds, wishes[0].Kind) && !slices.ContainsFunc(wishes, func(w wish) bool { return !w.Equal(wishes[0].Type) }) {
		t, f.fitted = wishes[0].Type, f.source.Untyped || !wishes[0].Equal(t)
		// Nobody is known to have asked for a number, so a code such as 007 must not become one.
		f.Proposed = f.Proposed || f.Origin.Kind == dialect.Text && (wishes[0].origin == Inferred || wishes[0].origin == FromFlow && !f.source.Untyped)
		if t.Kind != dialect.JSON && !t.IsLongText() {
			t.Spelling, t.Home = "", ""
		}
	}
	carried, _, err := f.Input.at.Carry(t)
	return carried, err
}

// outgrows reports whether a file's values may not fit a column that took its type from earlier files.
func (f *Field) outgrows(w wish) bool {
	measured := w.Equal(BigintType) || w.Kind == dialect.Decimal && w.Precision == measuredDigits
	follows := w.origin == Inferred || w.origin == FromFlow && measured && f.Origin.IsNumber()
	holds := dialect.Widens(f.Origin, w.Type) || w.Kind == dialect.JSON || w.Kind == dialect.Text && w.Length == 0
	return follows && !holds && !f.source.Untyped
}

func isDeclared(w wish) bool { return w.declared }

// typeAfterTransfer lets a value that may not fit on its way travel as text if the target has a type for it, since the
// conversion on arrival can reject single rows.
func (f *Field) typeAfterTransfer(overflows bool) (dialect.Type, error) {
	carried, whole, err := f.Input.at.Carry(f.Origin)
	// A column that follows its source asks for nothing, unless it holds text.
	wanted := slices.DeleteFunc(slices.Clone(f.wanted), func(w wish) bool { return w.origin != Chosen && w.Kind != dialect.Text })
	if long := slices.IndexFunc(wanted, func(w wish) bool { return w.IsLongText() }); long >= 0 && (err != nil || carried.Equal(TextType)) {
		carried, _, err = f.Input.at.Carry(wanted[long].Type)
		return carried, err
	}
	retyped := slices.ContainsFunc(wanted, func(w wish) bool { return err != nil || !w.Equal(carried) })
	if (err != nil || !whole || overflows) && retyped && !f.inExpression {
		f.fitted = err == nil && carried.Kind != dialect.Text
		return TextType, nil
	}
	return carried, err
}

func (b *binder) settleUnion(in *Input) {
	fields := in.Used()
	if b.flow.Mapping.Automap && in.Join == nil {
		b.checkUnionWidth(in)
	}
	for _, field := range fields {
		for _, member := range in.Members {
			part, err := member.Field(mapping.Name{Text: field.Name, Pos: member.Spec.Pos})
			b.errs.Add(err)
			if err == nil {
				part.use(field.inExpression)
				part.wanted = field.wanted
				field.parts = append(field.parts, part)
			}
		}
		// A file takes a column's type from a table beside it.
		typed := slices.IndexFunc(field.parts, func(part *Field) bool { return part.Input.inDatabase() })
		for _, part := range field.parts {
			if typed < 0 || part.Input.Spec.File == nil {
				continue
			}
			// That type was not declared for the file, so a code such as 007 must not become a number.
			part.Proposed = !slices.ContainsFunc(part.wanted, func(w wish) bool { return w.declared || w.origin == Chosen })
			if len(part.wanted) == 0 {
				part.wanted = []wish{{Type: field.parts[typed].Origin}}
			}
		}
	}
	for _, member := range in.Members {
		b.settle(member)
	}
	for _, field := range fields {
		for _, part := range field.parts {
			if part.isNull() && slices.ContainsFunc(field.parts, func(other *Field) bool { return !other.isNull() }) {
				continue
			}
			common, ok := dialect.Common(field.Type, part.Type)
			if !ok {
				b.errs.Add(diag.Invalidf(part.Input.Spec.Pos, "column %s is %s here, but %s earlier in the union", field.Name, part.Type, field.Type).
					WithHint("cast it in a query"))
				break
			}
			field.Type, field.fitted = common, field.fitted || part.fitted
		}
		if field.Type.Home != "" {
			continue
		}
		carried, whole, err := in.at.Carry(field.Type)
		b.errs.Add(placed(err, in.Spec.Pos))
		if err == nil && !whole {
			b.errs.Add(diag.Invalidf(in.Spec.Pos, "column %s has types in the union's members that no single type can hold", field.Name).
				WithHint("cast it in a query"))
		}
		field.Type = carried
	}
}

// isNull reports whether the field is a reused mapping's spelled-out NULL, which in a union takes the other members' type.
func (f *Field) isNull() bool {
	return f.Input.Reused != nil && slices.ContainsFunc(f.Input.Reused.Columns, func(c *Column) bool { return c.Name == f.Name && c.IsNull() && c.declared == nil })
}

// checkUnionWidth keeps automap from dropping a column that only a later member has.
func (b *binder) checkUnionWidth(in *Input) {
	for _, member := range in.Members[1:] {
		for _, field := range member.Fields {
			if in.lookUp(field.Name) == nil && !field.describesChange() {
				b.errs.Add(diag.Invalidf(member.Spec.Pos, "the union's first member has no column %s", field.Name).
					WithHint("list the mapping's columns, or add this one to the other members in a query"))
			}
		}
	}
}

func (b *binder) settleColumns() {
	b.flow.narrowKey()
	for _, c := range b.flow.Columns {
		if c.Stored != nil && c.Stored.Identity && len(b.flow.Key) > 0 && !slices.Contains(b.flow.Key, c) {
			b.errs.Add(diag.Invalidf(c.Spec.Name.Pos, "column %s of %s is GENERATED ALWAYS, so it cannot be updated", c.Name, b.flow.Target.Name).
				WithHint("make it the key, or leave it out of the mapping's columns"))
		}
		if err := b.flow.settleColumn(c); err != nil {
			b.errs.Add(placed(err, c.Spec.Name.Pos))
		}
	}
}

// narrowKey declares narrower types for a key that would be too wide to index, unless the target has other types for it.
func (f *Flow) narrowKey() {
	types := make([]dialect.Type, len(f.Key))
	for i, c := range f.Key {
		if types[i], _ = f.Arrived(c.Raw); c.declared != nil { // settleColumn reports a failure
			types[i] = *c.declared
		}
	}
	for i, narrow := range dialect.Indexable(f.targetDialect, types) {
		if c := f.Key[i]; !narrow.Equal(types[i]) && (c.declared == nil || c.declared.Equal(TextType)) && (c.Stored == nil || c.Stored.Type.Equal(narrow)) {
			c.declared = &narrow
		}
	}
}

// settleColumn decides a column's type in the target, and how its values get there unchanged.
func (f *Flow) settleColumn(c *Column) error {
	arrived, err := f.Arrived(c.Raw)
	if err != nil {
		return diag.Invalidf(diag.Pos{}, "column %s: %w", c.Name, err).WithHint("cast it to text")
	}
	own := dialect.Stored(f.targetDialect, arrived)
	if c.declared != nil {
		own = *c.declared
	}
	c.Type, c.Origin = own, Inferred
	fitted := c.Field != nil && c.Field.fitted
	if c.declared != nil || fitted {
		c.Origin = FromFlow
	}
	switch stored := c.Stored; {
	case stored == nil:
		if own.Kind == dialect.Unknown {
			c.Type = TextType
		}
	case dialect.StoredAs(f.targetDialect, own, stored.Type):
		c.Stored = new(*stored)
		c.Stored.Type = own
	case c.declared == nil:
		c.Type = stored.Type
		if fitted || !own.Equal(stored.Type) {
			c.Origin = f.TypeOrigin(*stored)
		}
		// Text that the source does not have, but that another column has asked for, is no reason to become text.
		if c.Origin != Chosen && (!fitted || own.Kind != dialect.Text || stored.Type.Kind == dialect.Text) {
			c.Type = dialect.Grown(f.targetDialect, stored.Type, own)
		}
		if c.Origin != Chosen && !fitted && own.Kind == c.Type.Kind {
			c.Origin = Inferred
		}
	case dialect.Widens(own, stored.Type):
		c.Type = stored.Type
	case !dialect.Widens(stored.Type, own):
		return diag.Invalidf(c.Spec.Type.Pos, "column %s is declared as %s, but %s holds it as %s, and changing that could lose data",
			c.Name, own, f.Target.Name, stored.Type).WithHint("give it that type with `kmrun run --rebuild`, or declare the type that it has")
	}
	if c.IsNull() {
		c.Raw = c.Type
		if f.Staging != f.TargetConn {
			c.Raw = TextType
		}
		c.conversion = dialect.Conversion{Value: f.targetDialect.Cast("NULL", c.Type)}
		return nil
	}
	if f.Staging != f.TargetConn && f.Caution.route(c.Name, c.Raw, f.staging, f.targetDialect) == AsText {
		c.Expr, c.Raw, arrived = f.staging.Text(c.Expr, c.Raw), TextType, TextType
	}
	c.checkedAs = c.Type
	if c.declared != nil {
		c.checkedAs = own
	}
	value := "r." + f.targetDialect.Ident(c.Name)
	if c.Field != nil && c.Field.source.Type.IsMoney() && arrived.Kind == dialect.Text && c.checkedAs.IsNumber() {
		value = dialect.Amount(f.targetDialect, value)
	}
	if c.conversion, err = f.targetDialect.Convert(value, arrived, c.checkedAs); err != nil {
		hint := "convert it in the column's expression"
		if c.Stored != nil && c.declared == nil {
			hint += ", or change its type with `kmrun run --rebuild`"
		}
		return diag.Invalidf(diag.Pos{}, "column %s: %w", c.Name, err).WithHint("%s", hint)
	}
	if !c.checkedAs.Equal(c.Type) {
		c.conversion.Value = f.targetDialect.Cast(c.conversion.Value, c.Type)
	}
	return nil
}

// Arrived is the type that a value of the staging area has on the target's connection.
func (f *Flow) Arrived(t dialect.Type) (dialect.Type, error) {
	if f.Staging == f.TargetConn || t.Kind == dialect.Unknown {
		return t, nil
	}
	carried, _, err := f.targetDialect.Carry(t)
	return carried, err
}

// Widened reports whether the target's column has to be altered.
func (c *Column) Widened() bool { return c.Stored != nil && !c.Stored.Type.Equal(c.Type) }

// CanMisfit reports whether some value may not fit its column.
func (f *Flow) CanMisfit() bool {
	return len(f.misfits) > 0 || slices.ContainsFunc(f.Columns, func(c *Column) bool { return c.conversion.Misfit != "" })
}

// Setup lists the statements that the conversions rely on.
func (f *Flow) Setup() []string {
	var statements []string
	for _, c := range f.Columns {
		if setup := c.conversion.Setup; setup != "" && !slices.Contains(statements, setup) {
			statements = append(statements, setup)
		}
	}
	return statements
}
