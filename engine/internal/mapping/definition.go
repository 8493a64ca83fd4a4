package mapping

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Definition spells out all that decides a mapping's rows, with its variables filled in: also its models, its journal
// and the mappings that it reuses. Layout, comments, descriptions and tags are left out, and so are tests unless asked for.
func (p *Project) Definition(m *Mapping, withTests bool) string {
	d := &definition{project: p}
	d.add(reflect.ValueOf(m))
	if withTests {
		d.add(reflect.ValueOf(m.Tests))
	}
	return d.String()
}

// Canonical spells a value without its place.
func (v Value) Canonical() string {
	d := &definition{}
	d.add(reflect.ValueOf(v))
	return d.String()
}

// Canonical spells a design without its places.
func (design Design) Canonical() string {
	d := &definition{}
	d.add(reflect.ValueOf(design))
	return d.String()
}

// incidental are the fields that change no row.
var incidental = map[string]bool{"Description": true, "Comment": true, "Mapping.Tags": true, "Mapping.Tests": true, "Mapping.Timeout": true, "Mapping.Streaming": true,
	"Target.Design": true}

// definition visits every field, so a field that is added to Mapping later is covered without a change here. An unset field
// adds nothing, so a new release computes the same definitions that older work schemas have stored.
type definition struct {
	strings.Builder
	project *Project
}

func (d *definition) add(v reflect.Value) {
	switch value := v.Interface().(type) {
	case diag.Pos:
		return
	case SQL:
		d.addSQL(value)
		return
	case fmt.Stringer:
		if v.Kind() != reflect.Pointer {
			d.WriteString(strconv.Quote(value.String()))
			return
		}
	}
	d.WriteByte('(')
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			d.add(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			d.add(v.Index(i))
		}
	case reflect.Map:
		entries := map[string]reflect.Value{}
		for key, entry := range v.Seq2() {
			entries[fmt.Sprint(key)] = entry
		}
		for _, key := range sortedKeys(entries) {
			d.WriteString(strconv.Quote(key))
			d.add(entries[key])
		}
	case reflect.Struct:
		for field, member := range v.Fields() {
			if field.IsExported() && !member.IsZero() && !incidental[field.Name] && !incidental[v.Type().Name()+"."+field.Name] && field.Type != reflect.TypeFor[diag.Pos]() {
				d.WriteString(field.Name)
				d.add(member)
			}
		}
	default:
		d.WriteString(strconv.Quote(fmt.Sprint(v)))
	}
	d.WriteByte(')')
}

func (d *definition) addSQL(sql SQL) {
	text, err := d.project.Render(sql, Env{Literal: dialect.DuckDB.Literal, Now: "{{ now }}", RunID: "'{{ run_id }}'", Table: dialect.TableName.String})
	if err != nil { // a variable has no value
		text = sql.Text
	}
	for token := range sqltext.All(text) {
		d.WriteString(strconv.Quote(text[token.Start:token.End]))
	}
	d.WriteByte(';')
}
