package mapping

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
)

// addedUp are the lists that a deeper folder or a mapping extends instead of replacing. Otherwise a folder's check could be
// dropped without anyone noticing.
var addedUp = []string{"tags", "needs", "checks", "audits", "prepare", "before", "after"}

// readDefaults reads each folder's fields. They are checked with the mappings that get them.
func (l *loader) readDefaults(folders []later[mappingForm]) {
	l.defaults, l.defaultPlaces = map[string]Field{}, map[diag.Pos]bool{}
	for _, unread := range folders {
		entry := unread.field
		folder := path.Clean(entry.Name.Text)
		if other, taken := l.defaults[folder]; taken {
			l.failf(entry.Name.Pos, "this folder already has defaults on line %d", other.Name.Pos.Line)
		}
		valid := l.record(entry, fieldsOf[mappingForm]()...)
		entry.Value.Fields = slices.DeleteFunc(slices.Clone(entry.Value.Fields), func(f Field) bool { return !valid.has(f.Name.Text) })
		l.defaults[folder] = entry
		l.notePlaces(entry.Value)
	}
}

func (l *loader) notePlaces(v Value) {
	l.defaultPlaces[v.Pos] = true
	for _, item := range v.Items {
		l.notePlaces(item)
	}
	for _, field := range v.Fields {
		l.defaultPlaces[field.Name.Pos] = true
		l.notePlaces(field.Value)
	}
}

// checkDefaultFolders refuses a misspelt folder name, since the folder's mappings would be loaded without their defaults. If
// every existing folder has defaults, the unknown name is taken to be a folder that has yet to be created.
func (l *loader) checkDefaultFolders(files []string) {
	folders := map[string]bool{".": true}
	for _, file := range files {
		for _, folder := range foldersOf(file) {
			folders[folder] = true
		}
	}
	mayBeMeant := slices.ContainsFunc(sortedKeys(folders), func(folder string) bool { return folder != "." && !l.defaults[folder].given() })
	for folder, entry := range l.defaults {
		if mayBeMeant && !folders[folder] && !isFolder(Folder{Dir: l.Dir}.join(path.Join("mappings", folder))) {
			l.unknown(entry.Name, "folder of mappings/", sortedKeys(folders))
		}
	}
}

// foldersOf lists the folders under mappings/ that lead to a file, the outermost first.
func foldersOf(file string) []string {
	folders := []string{"."}
	for parts := strings.Split(file, "/")[1:]; len(parts) > 1; parts = parts[1:] {
		folders = append(folders, path.Join(folders[len(folders)-1], parts[0]))
	}
	return folders
}

// withDefaults gives a mapping's fields together with those of its folders.
func (l *loader) withDefaults(file *mappingFile, own []Field) []Field {
	var fields []Field
	for _, folder := range foldersOf(file.path) {
		fields = mergeFields(fields, l.defaults[folder].Value.Fields)
	}
	if file.query != nil {
		return l.withQuery(file, mergeFields(fields, own))
	}
	if !fieldNamed(own, "target").given() { // it is only reused, so nothing about writing applies
		fields = slices.DeleteFunc(fields, func(f Field) bool { return f.Name.Text != "source" })
	}
	return mergeFields(fields, own)
}

// mergeFields lays a mapping's fields over some defaults. An empty value turns a default off.
func mergeFields(defaults, own []Field) []Field {
	own = slices.Clone(own)
	for i, f := range own {
		base, value := fieldNamed(defaults, f.Name.Text), &own[i].Value
		switch name := f.Name.Text; {
		case !base.given() || value.isEmpty() || !value.isScalar() && len(value.Items)+len(value.Fields) == 0:
		case slices.Contains(addedUp, name):
			items := slices.DeleteFunc(slices.Clone(base.Value.oneOrMany()), func(item Value) bool {
				return slices.ContainsFunc(value.oneOrMany(), func(v Value) bool { return v.Canonical() == item.Canonical() })
			})
			*value = Value{Kind: List, Pos: value.Pos, Items: append(items, value.oneOrMany()...)}
		case name == "source" || name == "target" || name == "extra_columns" && value.Kind == Map:
			*value = Value{Kind: Map, Pos: value.Pos, Fields: replaceFields(asMap(base).Fields, asMap(f).Fields)}
		case (name == "ikm" || name == "ckm") && value.Kind == Map && !fieldNamed(value.Fields, "use").given():
			value.Fields = replaceFields(asMap(base).Fields, value.Fields)
		}
	}
	return replaceFields(defaults, own)
}

// asMap spells out a bare name: that of a KM, or else of a table.
func asMap(f Field) Value {
	if f.Value.Kind == Map || f.Value.isEmpty() {
		return Value{Kind: Map, Pos: f.Value.Pos, Fields: f.Value.Fields}
	}
	name := Name{Text: "table", Pos: f.Name.Pos}
	if f.Name.Text == "ikm" || f.Name.Text == "ckm" {
		name.Text = "use"
	}
	return Value{Kind: Map, Pos: f.Value.Pos, Fields: []Field{{name, f.Value}}}
}

func fieldNamed(fields []Field, name string) Field {
	if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name.Text == name }); i >= 0 {
		return fields[i]
	}
	return Field{}
}

// replaceFields gives own, after those of base whose names it lacks.
func replaceFields(base, own []Field) []Field {
	replaced := map[string]bool{}
	for _, f := range own {
		replaced[f.Name.Text] = true
	}
	return append(slices.DeleteFunc(slices.Clone(base), func(f Field) bool { return replaced[f.Name.Text] }), own...)
}

// inSchema gives a target's table the schema, unless it names one.
func inSchema(table, schema Name) Name {
	if match := qualifiedName.FindStringSubmatch(table.Text); match != nil && match[1] == "" && schema.Text != "" {
		table.Text = spellPart(schema.Text, true) + "." + table.Text
	}
	return table
}

// addExtraColumns adds those that the mapping does not list itself.
func (m *Mapping) addExtraColumns(extra []Column) {
	listed := map[string]bool{}
	for _, c := range m.Columns {
		listed[strings.ToLower(c.Name.Text)] = true
	}
	for _, c := range extra {
		c.extra = true
		if !listed[strings.ToLower(c.Name.Text)] {
			m.Columns = append(m.Columns, c)
		}
	}
}

// DropExtraStamps removes the extra columns that say which run loaded a row.
func (m *Mapping) DropExtraStamps() {
	m.Columns = slices.DeleteFunc(m.Columns, func(c Column) bool { return c.extra && c.Expr.IsStamp() })
}

// NameMisfits reports a mistake in a default at the mapping that the default does not fit, since it may be right for other
// mappings.
func (p *Project) NameMisfits(file string, err error) error {
	var errs diag.List
	errs.Add(err)
	for i, err := range errs {
		if mistake, ok := errors.AsType[*diag.Error](err); ok && p.defaultPlaces[mistake.Pos] {
			hint := fmt.Sprintf("change the default, or give the field another value in %s", path.Base(file))
			if mistake.Hint != "" {
				hint = mistake.Hint + "\n        or " + hint
			}
			errs[i] = diag.Invalidf(diag.Pos{File: file, Line: 1, Col: 1}, "the default at %s does not fit this mapping: %w", mistake.Pos, mistake.Err).WithHint("%s", hint)
		}
	}
	return errs.Err()
}
