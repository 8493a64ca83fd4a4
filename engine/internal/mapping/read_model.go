package mapping

import (
	"cmp"
	"reflect"
	"slices"
)

type modelForm struct {
	Model
	fileForm
	Connection string           `yaml:"connection" for:"table" as:"connection" default:"warehouse" help:"Where the table is. The default is warehouse."`
	Enforced   []constraintForm `yaml:"constraints" for:"table" help:"The rules that the database enforces."`
	Rules      []checkForm      `yaml:"checks" max:"2000" help:"Rules for every mapping that writes it."`
}

func (ModelColumn) shape() Shape { return Shape{What: `column "KEY"`} }

type constraintForm struct {
	written
	Unique     []Name     `yaml:"unique,kind" help:"No two rows share the values of these columns."`
	References parentForm `yaml:"references,kind" help:"The parent table, in which the values of columns must exist."`
	Constraint
}

func (constraintForm) shape() Shape {
	return Shape{What: "a constraint", Example: "{unique: [name]}", Kinds: map[string]string{"references": "a reference"}}
}

func (l *loader) readModel(file parsed) {
	doc, ok := l.document(file, "a model")
	if !ok {
		return
	}
	doc.Value.Pos = doc.Name.Pos
	form := decode[modelForm](l, doc)
	model, connection := &form.Model, cmp.Or(form.Connection, DefaultConnection)
	model.Checks = l.checks(form.Rules, connection)
	model.Columns = slices.DeleteFunc(model.Columns, func(c ModelColumn) bool { return c.Type.Text == "" })
	for _, item := range form.Enforced {
		c, before := item.Constraint, len(l.errs)
		c.Kind = CheckKind(item.kind)
		switch c.Kind {
		case Unique:
			c.Columns = item.Unique
			l.needItems(item.written, item.kind, "at least one column")
		case References:
			c.Parent, c.To = l.reference(item.written, item.References, connection, c.Columns, c.To)
		}
		if len(l.errs) == before && !item.failed {
			model.Constraints = append(model.Constraints, c)
		}
	}
	if model.Table.on(connection) != nil {
		l.addModel(tableLocation(model.Table), model, Name{Text: model.Table.Name.String(), Pos: model.Table.Pos})
	} else if model.File = l.file(form.fileForm); model.File != nil {
		l.addModel(l.fileLocation(model.File), model, Name{Text: model.File.Path, Pos: model.File.Pos})
	}
}

// inheritFormat gives a source those of its model's settings that it does not set itself.
func (l *loader) inheritFormat(f *File, model *Model) {
	if model == nil || f.Format.Validate() != nil || model.File.Format.Validate() != nil {
		return
	}
	own, inherited := reflect.ValueOf(&f.Format).Elem(), reflect.ValueOf(model.File.Format)
	for i := range own.NumField() {
		if own.Field(i).IsZero() {
			own.Field(i).Set(inherited.Field(i))
		}
	}
	if err := f.Format.Validate(); err != nil {
		l.failf(f.Pos, "with the settings of %s: %w", model.Pos.File, err)
	}
}

func (l *loader) addModel(at location, model *Model, subject Name) {
	if other := l.models[at]; other != nil {
		l.failf(subject.Pos, "%s is already described in %s", subject.Text, other.Pos.File)
		return
	}
	l.models[at], l.Models = model, append(l.Models, model)
	if at.isGlob() {
		l.globModels = append(l.globModels, at)
	}
}

// FileModel finds the model of a path, or else the first whose glob matches it.
func (p *Project) FileModel(path string) *Model {
	at := p.fileLocation(&File{Path: path})
	if model := p.models[at]; model != nil {
		return model
	}
	for _, glob := range p.globModels {
		if glob.matches(at) {
			return p.models[glob]
		}
	}
	return nil
}
