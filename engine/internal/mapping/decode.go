package mapping

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kmrun/kmrun/internal/diag"
)

// written records what the decoder found in a YAML map. A form can embed it, or receive it in a method called settle. That
// method runs after the fields are decoded, and checks the rules that involve several fields.
type written struct {
	record
	key Name
	pos diag.Pos
	// kind names the map's one field that is tagged as a kind. It is empty unless the map has exactly one.
	kind string
	// failed means that a mistake has been reported inside the map.
	failed bool
}

func (w *written) settle(_ *loader, seen written) { *w = seen }

// decode reads a field as the tags of T say, and reports all its mistakes. What is wrong or absent is left zero.
func decode[T any](l *loader, f Field) (value T) {
	l.decode(f, reflect.ValueOf(&value).Elem(), "")
	return value
}

func (l *loader) decode(f Field, to reflect.Value, tag reflect.StructTag) {
	switch v := to.Addr().Interface().(type) {
	case interface{ decode(*loader, Field) }:
		v.decode(l, f)
	case *Field:
		*v = f
	case *Value:
		*v = f.Value
	case *Name:
		*v = l.text(f, tag)
	case *SQL:
		*v = l.sql(f, tag.Get("as"))
	case **Table: // which its owner moves to another connection
		*v = l.table(l.name(f), DefaultConnection)
	case *time.Duration:
		*v = l.waitingTime(f, "")
	case *time.Time:
		*v = l.moment(f, tag.Get("as") == "zoned")
	case *bool:
		*v = l.bool(f, tag)
	case *int, *int64, *float64:
		l.decodeNumber(f, to, tag)
	default:
		l.decodeComposite(f, to, tag)
	}
}

func (l *loader) decodeComposite(f Field, to reflect.Value, tag reflect.StructTag) {
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		l.decode(f, to.Elem(), tag)
	case reflect.Slice:
		l.decodeList(f, to, tag)
	case reflect.Struct:
		l.decodeForm(f, to)
	default:
		to.SetString(l.text(f, tag).Text)
	}
}

func (l *loader) decodeList(f Field, to reflect.Value, tag reflect.StructTag) {
	items, as, elem := f.items(), tag.Get("as"), to.Type().Elem()
	switch limit, _ := strconv.Atoi(tag.Get("max")); {
	case as == "columns":
		items = l.columnEntries(f)
	case as == "map":
		items = l.entries(f)
	case limit > 0 && len(items) > limit:
		l.failf(f.Name.Pos, "%s has more than %d entries", f.Name.Text, limit)
		return
	}
	isNames := (elem.Kind() == reflect.String || elem == reflect.TypeFor[Name]()) && as != "text" && tag.Get("choice") == ""
	seen := map[string]bool{}
	for _, item := range items {
		if as == "map" && !l.isChoice(item.Name, tag) {
			continue
		}
		value, mistakes := reflect.New(elem).Elem(), len(l.errs)
		l.decode(item, value, tag)
		switch {
		case isNames && len(l.errs) > mistakes:
		case isNames && seen[item.Value.Text]:
			l.failf(item.Value.Pos, "%s lists %q twice", f.Name.Text, item.Value.Text)
		default:
			seen[item.Value.Text] = true
			to.Set(reflect.Append(to, value))
		}
	}
}

func (l *loader) decodeForm(f Field, to reflect.Value) {
	form, mistakes := FormOf(to.Type()), len(l.errs)
	w := written{key: f.Name, pos: f.Value.Pos}
	if form.key != nil {
		w.pos = f.Name.Pos
		if key := to.FieldByIndex(form.key); key.Kind() == reflect.String {
			key.SetString(f.Name.Text)
		} else {
			key.Set(reflect.ValueOf(f.Name))
		}
	}
	for _, index := range form.places {
		to.FieldByIndex(index).Set(reflect.ValueOf(w.pos))
	}
	what := strings.ReplaceAll(cmp.Or(form.What, "KEY"), "KEY", harmless(f.Name.Text))
	switch {
	case f.Value.Kind != Map && form.Bare != "" && (!f.Value.isEmpty() || !slices.Contains(form.Also, "null")):
		w.record = record{form.Bare: f}
	case f.Value.Kind != Map && form.Example != "":
		l.failf(f.Value.Pos, "%s must be a map, such as %s", what, form.Example)
	default:
		w.record = l.record(f, form.names...)
	}
	if f.Value.Kind == Map || len(l.errs) == mistakes {
		w.kind = l.kindOf(form, w, what)
		for _, field := range form.Fields {
			l.decodeField(form, field, w, what, to.FieldByIndex(field.Index))
		}
	}
	if settler, ok := reflect.TypeAssert[interface{ settle(*loader, written) }](to.Addr()); ok {
		w.failed = len(l.errs) > mistakes
		settler.settle(l, w)
	}
}

func (l *loader) kindOf(form *Form, w written, what string) string {
	var all, present []string
	for _, field := range form.Fields {
		if field.Kind {
			all = append(all, field.Name)
			if w.has(field.Name) && !w.has(field.Tag.Get("beside")) {
				present = append(present, field.Name)
			}
		}
	}
	switch {
	case len(present) == 1:
		return present[0]
	case len(present) > 1:
		l.failf(w.pos, "%s cannot have both %s and %s", what, present[0], present[1])
	case len(all) > 0:
		l.failf(w.pos, "%s needs one of %s", what, strings.Join(all, ", "))
	}
	return ""
}

func (l *loader) decodeField(form *Form, field FormField, w written, what string, to reflect.Value) {
	f, given := w.record[field.Name]
	fits := len(field.only) == 0 || slices.Contains(field.only, w.kind)
	if need := field.Tag.Get("need"); need != "" && fits && (!given || to.Kind() == reflect.Slice && len(f.items()) == 0) {
		if len(field.only) > 0 {
			what = cmp.Or(form.Kinds[w.kind], what)
		}
		l.failf(w.pos, "%s needs %s", what, need).hint("%s", field.Tag.Get("hint"))
		return
	}
	switch fallback := field.Tag.Get("default"); {
	case field.Type == reflect.TypeFor[Use]() && fits:
		to.Set(reflect.ValueOf(l.use(f, Name{Text: fallback, Pos: w.pos})))
	case given && fits && (!field.Kind || w.kind != ""):
		l.decode(f, to, field.Tag)
	case given && w.kind != "":
		var kinds []string
		for _, kind := range field.only {
			kinds = append(kinds, cmp.Or(form.Kinds[kind], "a "+kind))
		}
		l.failf(f.Name.Pos, "%s is only for %s", field.Name, strings.Join(kinds, " or "))
	case fits && fallback != "":
		l.decode(Field{Name{Text: field.Name}, Value{Kind: String, Text: fallback}}, to, field.Tag)
	}
}

func (l *loader) text(f Field, tag reflect.StructTag) Name {
	if tag.Get("as") == "text" && f.Value.Kind == String && !strings.Contains(f.Value.Text, slot) {
		return Name{Text: f.Value.Text, Pos: f.Value.Pos}
	}
	name := l.name(f)
	if tag.Get("as") == "connection" {
		l.checkConnection(name)
	}
	if name.Text == "" || !l.isChoice(name, tag) {
		return Name{}
	}
	return name
}

func (l *loader) isChoice(name Name, tag reflect.StructTag) bool {
	what := tag.Get("choice")
	valid := what == "" || slices.Contains(Choices[what], name.Text)
	if !valid {
		l.unknown(name, what, Choices[what])
	}
	return valid
}

func (l *loader) bool(f Field, tag reflect.StructTag) bool {
	if choices := Choices[tag.Get("choice")]; choices != nil {
		return l.text(f, tag).Text == choices[len(choices)-1]
	}
	if f.Value.Kind != Bool {
		l.failf(f.Value.Pos, "%s must be true or false", f.Name.Text)
	}
	return f.Value.Kind == Bool && f.Value.Text == "true"
}

func (l *loader) decodeNumber(f Field, to reflect.Value, tag reflect.StructTag) {
	least, most := cmp.Or(tag.Get("min"), "0"), tag.Get("max")
	low, _ := strconv.ParseFloat(least, 64)
	high, _ := strconv.ParseFloat(cmp.Or(most, "Inf"), 64)
	n, err := strconv.ParseFloat(f.Value.Text, 64)
	what, whole := "a number", int64(0)
	if to.CanInt() {
		what = "a whole number"
		whole, err = strconv.ParseInt(f.Value.Text, 10, 64)
	}
	switch valid := err == nil && n >= low && n <= high && !math.IsInf(n, 0); {
	case valid && to.CanInt():
		to.SetInt(whole)
	case valid:
		to.SetFloat(n)
	case most == "":
		l.failf(f.Value.Pos, "%s must be %s, %s or more", f.Name.Text, what, least)
	default:
		l.failf(f.Value.Pos, "%s must be %s from %s to %s", f.Name.Text, what, least, most)
	}
}

// use reads a KM's name, or a map of `use` and options.
func (l *loader) use(f Field, fallback Name) Use {
	use := Use{Name: fallback}
	if f.Value.Kind != Map {
		if name := l.name(f); name.Text != "" {
			use.Name = name
		}
		return use
	}
	for _, field := range f.Value.Fields {
		if field.Name.Text != "use" {
			use.Options = append(use.Options, field)
		} else if name := l.name(field); name.Text != "" {
			use.Name = name
		}
	}
	return use
}
