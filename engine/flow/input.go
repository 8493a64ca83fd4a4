package flow

import (
	"errors"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver/file"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/sqltext"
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

	query, where, on string
	// allVersions means that it is a history which is looked up with no as_of.
	allVersions bool
	// own is the dialect of a table or a query, and at that of the connection At.
	own, at dialect.Dialect
	byName  map[string]*Field
	names   []string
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

	used, inExpression bool
	// wanted are the types of the target columns that copy it.
	wanted []wish
	// parts are the members' columns behind a union's.
	parts []*Field
}

// wish is a type that a target column has, and whether the user declared it.
type wish struct {
	dialect.Type
	declared bool
}

func (b *binder) openInputs() {
	f, m := b.flow, b.flow.Mapping
	f.Inputs = []*Input{b.open(&m.Source, f.Staging)}
	for i := range m.Joins {
		in := b.open(&m.Joins[i].Source, f.Staging)
		in.Join = &m.Joins[i]
		f.Inputs = append(f.Inputs, in)
	}
}

// open finds a source's columns.
func (b *binder) open(spec *mapping.Source, at string) *Input {
	in := &Input{Spec: spec, At: at, byName: map[string]*Field{}}
	columns, err := b.columnsOf(in)
	b.errs.Add(err)
	for _, c := range columns {
		if in.byName[c.Name] != nil {
			b.errs.Add(diag.Invalidf(spec.Pos, "the source has two columns named %q", c.Name).WithHint("give one of them another name with AS"))
		}
		field := &Field{Name: c.Name, Input: in, Origin: c.Type, Type: c.Type, NotNull: c.NotNull}
		in.Fields, in.names, in.byName[c.Name] = append(in.Fields, field), append(in.names, c.Name), field
	}
	if err != nil {
		return in
	}
	if spec.Where.Text != "" {
		b.bindSourceFilter(in)
	}
	if incremental := spec.Incremental; incremental != nil && !incremental.Files {
		in.Watermark, err = in.Field(incremental.Column)
		if b.errs.Add(err); err == nil {
			in.Watermark.use(true)
		}
	}
	return in
}

func (b *binder) columnsOf(in *Input) (columns []dialect.Column, err error) {
	spec := in.Spec
	if in.at, err = b.Catalog.Dialect(in.At); err != nil {
		return nil, err
	}
	in.own = in.at
	if spec.Connection != "" {
		if in.own, err = b.Catalog.Dialect(spec.Connection); err != nil {
			return nil, err
		}
	}
	switch {
	case spec.Table != nil:
		if in.Table, err = b.table(spec.Table); err != nil {
			return nil, err
		}
		return in.Table.Columns, nil
	case spec.File != nil:
		in.Files, columns, err = b.Catalog.Files(b.ctx, spec.File, nil, mentionedNames(b.flow.Mapping))
		if known, ok := errors.AsType[*diag.Error](err); ok && known.Pos.Line == 0 && known.Pos.File != "" {
			err = diag.Errorf(known.Kind, spec.File.Pos, "%s: %w", known.Pos.File, known.Err).WithHint("%s", known.Hint)
		}
		return columns, placed(err, spec.File.Pos)
	case spec.Journal != nil:
		return b.flow.Feed.columns(), nil
	case spec.Mapping != nil:
		return b.reuse(in)
	case spec.Union != nil:
		return b.unite(in), nil
	}
	statements := sqltext.Statements(b.render(spec.Connection, spec.Query))
	if len(statements) != 1 {
		return nil, diag.Invalidf(spec.Query.Pos, "a query is one SELECT statement")
	}
	in.query = statements[0]
	columns, err = b.Catalog.Describe(b.ctx, spec.Connection, "SELECT * FROM (\n"+in.query+"\n) q")
	return columns, explain(err, spec.Query.Pos, nil)
}

func (b *binder) table(spec *mapping.Table) (*dialect.Table, error) {
	tables, err := b.Catalog.Tables(b.ctx, spec.Connection, spec.Name)
	if err != nil {
		return nil, err
	}
	if tables[0] != nil {
		return tables[0], nil
	}
	known, err := b.Catalog.TableNames(b.ctx, spec.Connection)
	if err != nil {
		return nil, err
	}
	unknown := diag.Unknown(spec.Pos, "table", spec.Name.String(), known)
	if spec.Name.Schema == "" {
		// A schema that the user left out is no misspelling.
		schemas := map[string]string{}
		for i, name := range known {
			known[i] = name[strings.Index(name, ".")+1:]
			schemas[known[i]] = name
		}
		if unknown.Hint = diag.Suggest(spec.Name.Name, known); schemas[spec.Name.Name] != "" {
			unknown.Hint = "did you mean " + schemas[spec.Name.Name] + "?"
		}
	}
	if writers := b.Project.Writers(spec); len(writers) > 0 {
		return nil, unknown.WithHint("mapping %s makes it: run that first, or select +%s", writers[0].Name, b.flow.Mapping.Name)
	}
	if unknown.Hint == "" {
		unknown.Hint = "connection " + spec.Connection + " has no tables"
	}
	return nil, unknown
}

func (b *binder) reuse(in *Input) ([]dialect.Column, error) {
	inner := in.Spec.Mapping
	if inner.Source.Incremental != nil {
		return nil, diag.Invalidf(in.Spec.Pos, "mapping %s is incremental, so its flow cannot be reused", inner.Name).WithHint("read its target instead")
	}
	var err error
	if in.Reused, err = b.Describe(b.ctx, Request{Mapping: inner, Staging: in.At, Home: in.At}); err != nil {
		return nil, err
	}
	return in.Reused.Plain(), nil
}

// unite opens a union's members. Its columns are the first one's.
func (b *binder) unite(in *Input) []dialect.Column {
	for i := range in.Spec.Union {
		in.Members = append(in.Members, b.open(&in.Spec.Union[i], in.At))
	}
	var columns []dialect.Column
	for _, field := range in.Members[0].Fields {
		columns = append(columns, dialect.Column{Name: field.Name})
	}
	return columns
}

func (b *binder) bindSourceFilter(in *Input) {
	connection, relation := in.At, ""
	if in.inDatabase() {
		connection, relation = in.Spec.Connection, in.origin()
	}
	names := scope{inputs: []*Input{in}, dialect: in.own, atSource: in.inDatabase()}
	in.where = b.expression(connection, in.Spec.Where, names)
	if relation != "" && len(b.errs) == 0 {
		_, err := b.Catalog.Describe(b.ctx, connection, "SELECT 1 AS one FROM "+relation+" WHERE "+in.where)
		b.errs.Add(explain(err, in.Spec.Where.Pos, in.names))
	}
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

// Used returns the columns that have to travel.
func (in *Input) Used() []*Field {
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

// steady reports whether the input gives the same rows each time that one transaction reads it, while writing target.
func (in *Input) steady(target *dialect.Table) bool {
	switch {
	case in.Members != nil || in.Spec.Journal != nil:
		return false
	case in.Loaded() || in.Watermark != nil || in.Reused != nil:
		return pure(in.where) || in.inDatabase()
	}
	return in.Table != nil && in.Table.Stored && pure(in.where) && (target == nil || target.Name != in.Table.Name)
}

// Plain gives fields' names and types where they are needed.
func Plain(fields []*Field) []dialect.Column {
	columns := make([]dialect.Column, len(fields))
	for i, field := range fields {
		columns[i] = dialect.Column{Name: field.Name, Type: field.Type}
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

// mentionedNames guesses at a file's header from the mapping, which helps to tell it from a title.
func mentionedNames(m *mapping.Mapping) []string {
	var names []string
	for _, key := range m.Key {
		names = append(names, key.Text)
	}
	for _, c := range m.Columns {
		if c.Expr.Text == "" && c.Value == nil {
			names = append(names, c.Name.Text)
		} else if _, name, ok := bareReference(c.Expr.Text); ok {
			names = append(names, name)
		}
	}
	return names
}

// Dialect is that of the connection on which a table or a query lives.
func (in *Input) Dialect() dialect.Dialect { return in.own }
