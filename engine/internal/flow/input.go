package flow

import (
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// Input is a described source.
type Input struct {
	Spec *mapping.Source
	// Join is nil for a mapping's main source.
	Join *mapping.Join
	// At is the connection on which its rows are needed.
	At     string
	Fields []*Field

	Table   *dialect.Table
	Files   file.Source
	Reused  *Flow
	Members []*Input
	// Watermark is the column of an incremental source.
	Watermark *Field
	// Order is the column that says which file is the newer, if files of several earlier runs are read again.
	Order *Field
	// Identity is set, in a flow that follows, if the source keeps these columns unique and never NULL.
	Identity []*Field
	// Pin follows the table's name where a statement has to say which of its versions it reads.
	Pin string
	// Single means that the run has seen a lookup to have no two rows that could match at once.
	Single bool

	query, where string
	filter       filter
	onUses       *usage
	// whole lists the columns of its row as one value, if an expression may take that and hidden columns could get into it.
	whole []*Field
	// on is the join's whole condition, and givenOn the same without as_of. Bounds are the columns that as_of reads.
	on, givenOn string
	bounds      []*Field
	// pick is nil unless it is a lookup that takes the first of several matches.
	pick *pick
	// inferred are the values of a lookup's placeholder.
	inferred []string
	// promised holds for a row whose key gets a placeholder, and so has to find a match. It is "" if none is added.
	promised string
	// allVersions means that it is a history which is looked up with no as_of.
	allVersions bool
	// own is the dialect of a table or a query, and at that of the connection At.
	own, at dialect.Dialect
	// collated means that its server has been asked for the collations of its text.
	collated bool
	byName   map[string]*Field
	names    []string
}

// Field is a column of an input.
type Field struct {
	Name  string
	Input *Input
	// Origin is its type at the source, and Type its type where it is needed.
	Origin, Type dialect.Type
	NotNull      bool
	// OnlyKept means that the mapping does not use it, and that it travels only for recycling.
	OnlyKept bool
	// Proposed means that its type is one that an RKM chose from a file's earlier values.
	Proposed bool

	// Route is how it travels. Unfit, if set, is the hidden field that holds the text of a value for which Type has no place.
	Route Route
	Unfit *Field
	// source is the column as its table or file has it, which for a journal is not as the store has it.
	source dialect.Column

	used, inExpression bool
	// onlyInChanges means that it only says in which order changes came, and that the mapping does not read it.
	onlyInChanges bool
	// fitted means that it is read from a file as a type which is not the file's own.
	fitted bool
	// wanted are the types of the target columns that copy it.
	wanted []wish
	// parts are the members' columns behind a union's.
	parts []*Field
}

// wish is a type that a target column has, and whether the mapping or a model declares it.
type wish struct {
	dialect.Type
	declared bool
	origin   TypeOrigin
}

// Field returns the column that the user means by a name.
func (in *Input) Field(name mapping.Name) (*Field, error) {
	if field := in.byName[name.Text]; field != nil {
		return field, nil
	}
	return find(in.Fields, func(f *Field) string { return f.Name }, name, "column of "+in.Spec.As)
}

// lookUp is Field for a word that may well be something else.
func (in *Input) lookUp(name string) *Field {
	if field := in.byName[name]; field != nil {
		return field
	}
	if i, _ := dialect.Resolve(name, in.names); i >= 0 { // an ambiguous word is left for the database to judge
		return in.Fields[i]
	}
	return nil
}

func (f *Field) use(inExpression bool) {
	f.used, f.inExpression = true, f.inExpression || inExpression
}

func (in *Input) useAll() {
	for _, field := range in.Fields {
		field.use(false)
	}
}

// Used returns the columns that the flow reads: those that are Sent, and then the hidden ones that arrive beside them.
func (in *Input) Used() []*Field {
	fields := in.Sent()
	for _, field := range fields {
		if field.Unfit != nil {
			fields = append(fields, field.Unfit)
		}
	}
	return fields
}

// Sent returns the columns that have to travel.
func (in *Input) Sent() []*Field {
	return slices.DeleteFunc(slices.Clone(in.Fields), func(f *Field) bool { return !f.used })
}

func (in *Input) inDatabase() bool { return in.Spec.Connection != "" }

// Loaded reports whether an LKM has to bring the input to where it is needed.
func (in *Input) Loaded() bool {
	return in.Spec.File != nil || in.inDatabase() && (in.Spec.Connection != in.At || in.Spec.LKM.Name.Text != "")
}

// CanFault reports whether some of the input's rows may be unreadable.
func (in *Input) CanFault() bool {
	return in.Spec.File != nil || in.Reused != nil || slices.ContainsFunc(in.Members, (*Input).CanFault)
}

// IsLookup reports whether the input is joined as a lookup.
func (in *Input) IsLookup() bool { return in.Join != nil && in.Join.Type == mapping.Lookup }

// Steady reports whether the input gives the same rows each time that one transaction reads it, while writing target.
func (in *Input) Steady(target *dialect.Table) bool {
	switch {
	case in.Members != nil || in.Spec.Journal != nil || in.Order != nil:
		return false
	case in.Loaded() || in.Watermark != nil || in.Reused != nil:
		return in.filter.uses().steady(in.own) || in.inDatabase()
	}
	return in.Table != nil && in.Table.Stored && in.filter.uses().steady(in.own) && (target == nil || target.Name != in.Table.Name)
}

// Plain gives fields' names and types where they are needed.
func Plain(fields []*Field) []dialect.Column {
	columns := make([]dialect.Column, len(fields))
	for i, field := range fields {
		columns[i] = dialect.Column{Name: field.Name, Type: field.Type}
	}
	return columns
}

// AtOrigin gives fields' names and types at their source.
func AtOrigin(fields []*Field) []dialect.Column {
	columns := Plain(fields)
	for i, field := range fields {
		columns[i].Type = field.Origin
	}
	return columns
}

// Plain gives the flow's names and final types.
func (f *Flow) Plain() []dialect.Column {
	columns := make([]dialect.Column, len(f.Columns))
	for i, c := range f.Columns {
		columns[i] = dialect.Column{Name: c.Name, Type: c.Type}
	}
	return columns
}

// Dialect is that of the connection on which a table or a query lives.
func (in *Input) Dialect() dialect.Dialect { return in.own }
