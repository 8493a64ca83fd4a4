package flow

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

func (b *binder) openInputs() {
	f, m := b.flow, b.flow.Mapping
	f.Inputs = []*Input{b.open(&m.Source, f.Staging)}
	for i := range m.Joins {
		in := b.open(&m.Joins[i].Source, f.Staging)
		in.Join = &m.Joins[i]
		f.Inputs = append(f.Inputs, in)
	}
	f.Sources = slices.Clone(f.Inputs)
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
		field := &Field{Name: c.Name, Input: in, Origin: c.Type, Type: c.Type, NotNull: c.NotNull, source: c}
		if spec.Journal != nil {
			field.source = b.flow.feedOf(spec).atSource(c)
		}
		in.Fields, in.names, in.byName[c.Name] = append(in.Fields, field), append(in.names, c.Name), field
	}
	if err != nil {
		return in
	}
	in.findOrder()
	if spec.Where.Text != "" {
		b.bindSourceFilter(in)
	}
	if incremental := spec.Incremental; incremental != nil && !incremental.Files {
		in.Watermark, err = in.Field(incremental.Column)
		b.errs.Add(err)
		if err == nil {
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
		return b.openFiles(in)
	case spec.Journal != nil:
		return b.flow.feedOf(spec).columns(), nil
	case spec.Mapping != nil:
		return b.reuse(in)
	case spec.Union != nil:
		return b.unite(in), nil
	}
	return b.openQuery(in)
}

func (b *binder) table(spec *mapping.Table) (*dialect.Table, error) {
	tables, err := b.Catalog.Tables(b.ctx, spec.Connection, spec.Name)
	if err != nil {
		return nil, err
	}
	if tables[0] != nil {
		return tables[0], nil
	}
	if b.isOffline() {
		return nil, NoModel(spec)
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
		unknown.Hint = diag.Suggest(spec.Name.Name, known)
		if schemas[spec.Name.Name] != "" {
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
	if in.Reused, err = b.Describe(b.ctx, Request{Mapping: inner, Staging: in.At, TargetConn: in.At, Caution: b.flow.Caution}); err != nil {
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
		if !field.describesChange() {
			columns = append(columns, dialect.Column{Name: field.Name})
		}
	}
	return columns
}

func (b *binder) bindSourceFilter(in *Input) {
	connection, relation := in.At, ""
	if in.inDatabase() {
		connection, relation = in.Spec.Connection, in.origin()
	}
	names := scope{inputs: []*Input{in}, dialect: in.own, atSource: in.inDatabase()}
	in.where, in.filter = b.bindFilter(connection, in.Spec.Where, names)
	if relation != "" && len(b.errs) == 0 {
		_, err := b.Catalog.Describe(b.ctx, connection, "SELECT 1 AS one FROM "+relation+" WHERE "+in.where)
		b.errs.Add(explain(err, in.Spec.Where.Pos, in.names))
	}
}
