package source

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// fileSettings names the signature of the main source's file settings.
const fileSettings = "a setting of the file"

// signature collects what decides some rows. Stored hashes are compared with it, so what it leaves out by default has to
// stay left out: a new field counts only where it is set.
type signature struct {
	parts  []string
	pieces []mapping.SQL
	// tables are the sources in databases.
	tables []*mapping.Source
}

func (s *signature) addSource(source *mapping.Source) {
	s.parts = append(s.parts, source.Connection, job.SourceName(*source), fmt.Sprint(source.Distinct))
	s.pieces = append(s.pieces, source.Query, source.Where)
	for i := range source.Union {
		s.addSource(&source.Union[i])
	}
	switch m := source.Mapping; {
	case source.Connection != "":
		s.tables = append(s.tables, source)
	case source.File != nil:
		s.addFormat(source.File.Format)
		s.addModel(source.Model)
	case m != nil:
		s.addMapping(m)
	}
}

func (s *signature) addMapping(m *mapping.Mapping) {
	s.addSource(&m.Source)
	for i := range m.Joins {
		s.addJoin(&m.Joins[i])
	}
	s.parts, s.pieces = append(s.parts, fmt.Sprint(m.Distinct, m.Automap)), slices.Concat(s.pieces, m.GroupBy, []mapping.SQL{m.Where, m.Having})
	for _, c := range m.Columns {
		s.addColumn(c, true)
	}
}

func (s *signature) addKeyAndConditions(j *job.Job) {
	for _, name := range j.Mapping.Key {
		s.parts = append(s.parts, name.Text)
	}
	for _, condition := range j.Conditions() {
		s.pieces = append(s.pieces, condition.SQL)
	}
}

// changesNoRow reports whether a new value in a column would leave the stored rows as they are.
func changesNoRow(c mapping.Column) bool {
	return c.OnChange.Text == "ignore" || c.OnChange.Text == "keep"
}

func (s *signature) addJoin(join *mapping.Join) {
	s.addSource(&join.Source)
	s.parts, s.pieces = append(s.parts, string(join.Type), fmt.Sprint(join.Required)), append(s.pieces, join.On, join.AsOf)
	if join.Pick.Text != "" { // an empty piece would change the signatures that are stored
		s.pieces = append(s.pieces, join.Pick)
	}
}

func (s *signature) addColumn(c mapping.Column, withType bool) {
	s.parts, s.pieces = append(s.parts, c.Name.Text), append(s.pieces, c.Expr)
	if c.Value != nil {
		s.parts = append(s.parts, c.Value.Text)
	}
	if withType {
		s.parts = append(s.parts, c.Type.Text)
	}
}

// addFormat adds the settings that are given, except those that only add a column.
func (s *signature) addFormat(format file.Format) {
	format.FileColumn, format.LineColumn = "", ""
	for field, value := range reflect.ValueOf(format).Fields() {
		if field.IsExported() && !value.IsZero() {
			text, _ := json.Marshal(value.Interface()) // settings are texts, numbers and lists of them
			s.parts = append(s.parts, field.Tag.Get("yaml"), string(text))
		}
	}
}

// addModel adds the types that a file is read with.
func (s *signature) addModel(model *mapping.Model) {
	if model != nil {
		for _, c := range model.Columns {
			s.parts = append(s.parts, c.Name.Text, c.Type.Text, fmt.Sprint(c.Padded))
		}
	}
}

// signatures holds what decides the rows of a source that is read bit by bit, each under its name in a message. Updates
// means that the IKM can bring stored rows up to date, so that their values count too.
func signatures(j *job.Job, updates bool) map[string]*signature {
	m := j.Mapping
	format, joins, columns := &signature{}, &signature{}, &signature{}
	all := map[string]*signature{"a join or what it reads": joins}
	if m.Source.File != nil {
		format.addFormat(m.Source.File.Format)
		all[fileSettings] = format
	}
	for i := range m.Joins {
		if updates || m.Joins[i].Type == mapping.Inner {
			joins.addJoin(&m.Joins[i])
		}
	}
	if !updates {
		return all
	}
	all["a column, or a variable in one"] = columns
	for _, c := range m.Columns {
		if changesNoRow(c) {
			continue
		}
		if typed := m.Source.File != nil && c.Type.Text != ""; typed || c.Value != nil || c.Expr.Text != "" {
			columns.addColumn(c, typed)
		}
	}
	columns.addKeyAndConditions(j)
	if m.Source.File != nil {
		columns.addModel(m.Source.Model)
		if m.Source.Incremental != nil && !m.Source.Incremental.Files { // those are known one by one
			all["the file's path"] = &signature{parts: []string{m.Source.File.Path}}
		}
	}
	return all
}

func hashAll(j *job.Job, signatures map[string]*signature) (inputs store.Inputs, err error) {
	inputs = store.Inputs{}
	for name, s := range signatures {
		if inputs[name], err = hashOf(j, s.parts, s.pieces...); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// incrementInputs adds to the signatures which databases and tables the sources' names lead to.
func (d *Source) incrementInputs(ctx context.Context, catalog job.Catalog, updates bool) (store.Inputs, error) {
	all := signatures(d.Job, updates)
	inputs, err := hashAll(d.Job, all)
	if err != nil {
		return nil, err
	}
	main := &d.Mapping.Source
	sources := []*mapping.Source{main}
	for _, s := range all {
		sources = append(sources, s.tables...)
	}
	for _, source := range sources {
		// The state is in the target's database, so it moves with that.
		name := "the database behind connection " + source.Connection
		if _, known := inputs[name]; known || source.Connection == "" || source.Connection == d.TargetConn {
			continue
		}
		database, err := catalog.Database(ctx, source.Connection)
		if err != nil {
			return nil, err
		}
		inputs[name] = store.Hash(database)
	}
	if main.Table != nil {
		tables, err := catalog.Tables(ctx, main.Connection, main.Table.Name)
		if err != nil || tables[0] == nil { // describing the flow reports a missing table
			return inputs, err
		}
		inputs["the schema in which the source's table is found"] = store.Hash(tables[0].Name.Schema)
	}
	return inputs, nil
}

// changedInput names something that differs from the last run, or gives "". What only one of the runs has recorded counts as
// unchanged, so a release that records more causes no reload.
func changedInput(then, now store.Inputs) string {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if was, known := then[name]; known && was != now[name] {
			return name
		}
	}
	return ""
}
