package mapping

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A form is a struct whose tags say what a map in a project's YAML may hold. The loader decodes the map into it, and package
// schema makes the JSON Schema from it. Most are the package's own types, such as Column. Where YAML only names something,
// such as a source's journal, a small form adds that name to the type, and a reader looks it up.
//
//	yaml:"NAME"       The field's name. A slice takes one item or a list.
//	yaml:"NAME,bare"  A value that stands in the place of the map goes here.
//	yaml:"NAME,kind"  The map has exactly one such field. With beside:"OTHER", it may also accompany another.
//	yaml:",inline"    The struct's fields count as the form's own, as an embedded one's do.
//	yaml:",key"       Gets the key of the map's entry. A field Pos gets its place, or else that of the value.
//	for:"A,B"         The field is only for some kinds.
//	need:"a column"   The field is required, and hint says how to add it.
//	choice:"WHAT"     The value, or each key of a map, is one of Choices[WHAT]. A bool is true for the last.
//	as:"HOW"          script for SQL that is no expression, and nullable for an expression that may be NULL; connection
//	                  for one's name; text for a list that may repeat itself; map for a slice that is written as a map,
//	                  and columns for one whose keys name columns; zoned for a time that needs its zone.
//	default, min, max The value of an absent field; the bounds of a number, or the length of a list.
//	help              Describes the field to the user.

// Forms are those of a project's files, by the name of each one's schema.
var Forms = map[string]reflect.Type{"project": reflect.TypeFor[projectForm](), "mapping": reflect.TypeFor[mappingForm](), "model": reflect.TypeFor[modelForm]()}

// Choices are the words that a field can have, by what messages call them.
var Choices = map[string][]string{
	"on_change value":   OnChangeValues,
	"join type":         {string(Inner), string(Left), string(Full), string(Lookup)},
	"severity":          {"error", "warn"},
	"kind of write":     {"insert", "update", "delete"},
	"part of a mapping": {"prepare", "before", "after", "audits", "lkm"},
	"value of programs": {RunPrograms, SkipPrograms},
	"count":             {"read", "inserted", "updated", "deleted", "unchanged", "superseded", "rejected"},
}

// Shape is what a type says beyond its tags.
type Shape struct {
	// What is how messages call the map, with KEY for its key, which is also the default. Example shows one.
	What, Example string
	// Kinds holds how messages call a kind, if not by "a" and its name.
	Kinds map[string]string
	// Also lists more JSON types that can stand in the map's place, and Words the texts that can.
	Also, Words []string
	// Like is the type that says what the YAML looks like, for one that decodes itself.
	Like reflect.Type
}

// Form is what the tags of a struct say.
type Form struct {
	Shape
	Fields []FormField
	// Bare names the field that a bare value goes to, if there is one.
	Bare string

	names  []string
	places [][]int // of the fields Pos
	key    []int
}

// FormField is one field of a map. Its Name is the one in YAML, and its Index leads from the form to it.
type FormField struct {
	reflect.StructField
	Kind bool

	only []string
}

var knownForms sync.Map // reflect.Type to *Form

// FormOf reads a type's shape and, if it is a struct, its tags. The result is shared, and must not be changed.
func FormOf(t reflect.Type) *Form {
	if known, ok := knownForms.Load(t); ok {
		return known.(*Form)
	}
	form := &Form{}
	if shaped, ok := reflect.TypeAssert[interface{ shape() Shape }](reflect.New(t)); ok {
		form.Shape = shaped.shape()
	}
	if t.Kind() == reflect.Struct {
		form.add(t, nil, "")
	}
	knownForms.Store(t, form)
	return form
}

func (form *Form) add(t reflect.Type, index []int, only string) {
	for field := range t.Fields() {
		field.Index = slices.Concat(index, field.Index)
		name, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch only := field.Tag.Get("for") + only; {
		case field.Anonymous && field.Type.Kind() == reflect.Struct || option == "inline":
			form.add(field.Type, field.Index, only)
		case field.Name == "Pos":
			form.places = append(form.places, field.Index)
		case option == "key":
			form.key = field.Index
		case name != "":
			field.Name = name
			if strings.Contains(option, "bare") {
				form.Bare = name
			}
			form.names = append(form.names, name)
			form.Fields = append(form.Fields, FormField{field, strings.Contains(option, "kind"), strings.FieldsFunc(only, func(r rune) bool { return r == ',' })})
		}
	}
}

func fieldsOf[T any]() []string { return FormOf(reflect.TypeFor[T]()).names }

// later is a field that is decoded into a T only once what it refers to has been read.
type later[T any] struct{ field Field }

func (d *later[T]) decode(_ *loader, f Field) { d.field = f }

func (later[T]) shape() Shape { return Shape{Like: reflect.TypeFor[T]()} }

func (d later[T]) read(l *loader) T { return decode[T](l, d.field) }
