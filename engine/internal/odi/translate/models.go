package translate

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
)

// untranslated stands in for a table, a file or an expression that could not be translated. No database knows the name.
const untranslated = "untranslated"

// datastore is a table or a file in the project.
type datastore struct {
	project.Location
	// identities tells the physical table or file in each context.
	identities []string
	// problems keep every mapping that uses it from running.
	problems []string
	// types holds the columns' types by their names in the project.
	types map[string]string
}

// datastore finds a datastore's place, also if it has no model.
func (t *translator) datastore(d *repository.Datastore) *datastore {
	if d == nil {
		return &datastore{Location: project.Location{Table: untranslated}, identities: []string{""}}
	}
	if known := t.datastores[d]; known != nil {
		return known
	}
	made, in := &datastore{types: map[string]string{}}, t.schemas[d.Schema]
	t.datastores[d] = made
	if d.Schema.IsFolder() {
		made.File = path.Join(in.folder, t.fileName(d, made))
		made.identities = []string{made.File}
		if d.Undescribed {
			made.problemf("The model of the file %s is not in the export, so its name and layout are not known. Import the model's export too.", d.Name)
		}
		return made
	}
	name := cmp.Or(folded(strings.Trim(d.Resource, `"`)), untranslated)
	if strings.Contains(name, "{{") || strings.Contains(name, "<%") || strings.Contains(name, "<?") || t.namesVariable(d.Resource) {
		made.problemf("The table of %s is named %s, which ODI fills in as it runs. Name the table, or read it with a query.", d.Name, d.Resource)
		name = untranslated + "_" + word(d.Name)
	}
	made.Connection, made.Table = in.connection, in.table(name)
	made.identities = in.identities(name)
	return made
}

// identities tells a table of the schema from all others, in each context.
func (s *schema) identities(table string) []string {
	all := []string{""} // a folder has no tables
	for n, physical := range s.physical {
		all = append(all[:n], strings.ToLower(fmt.Sprint(n, "\x00", s.connection, "\x00", physical, "\x00", table)))
	}
	return all
}

func (d *datastore) problemf(format string, args ...any) {
	addOnce(&d.problems, fmt.Sprintf(format, args...))
}

// scale gives the decimals of a column, if it is a number with a fixed count of them.
func (d *datastore) scale(column string) (scale int, bounded bool) {
	_, err := fmt.Sscanf(d.types[columnName(column)], "decimal(%d,%d)", new(int), &scale)
	return scale, err == nil
}

// table names a table of the schema as a mapping does.
func (s *schema) table(name string) string {
	switch name {
	case "csv", "tsv", "jsonl", "parquet", "xlsx", "gz", "zst": // or it would be taken for a file
		return s.name + `."` + name + `"`
	}
	return s.name + "." + identifier(name)
}

func (t *translator) namesVariable(text string) bool {
	for _, match := range variableUse.FindAllStringSubmatchIndex(text, -1) {
		if _, known := t.variable(text[match[2]:match[3]], ""); text[match[0]] == '#' && (known || match[0] == 0) {
			return true
		}
	}
	return false
}

func (t *translator) translateModels() {
	paths, described := namer{}, map[string]*project.Model{}
	for _, d := range t.odi.Datastores {
		made, entry := t.datastore(d), t.item("datastore", d.Model+"."+d.Name)
		model := t.model(d, made, entry)
		var first *project.Model
		for _, identity := range made.identities {
			first = cmp.Or(first, described[identity])
		}
		if first == nil {
			model.Path = paths.claim(path.Join("models", slug(d.Model), slug(d.Name))) + ".yaml"
			t.out.Models, entry.Files = append(t.out.Models, model), []string{model.Path}
			for _, identity := range made.identities {
				described[identity] = model
			}
		} else {
			entry.notef("Another datastore describes the same table or file, so both have the model %s.", first.Path)
			if made.File != "" && (!reflect.DeepEqual(model.Format, first.Format) || !reflect.DeepEqual(model.Columns, first.Columns)) {
				made.problemf("%s reads its file in another layout than %s does. Give this source its own settings and types.", d.Name, first.Path)
			}
		}
		addOnce(&entry.Notes, made.problems...)
		if made.File != "" {
			entry.remindf("Its file is %s, from the project's folder. Put it there if a mapping reads it.", made.File)
		}
	}
}

func (t *translator) model(d *repository.Datastore, made *datastore, entry item) *project.Model {
	model := &project.Model{Location: made.Location, Description: d.Description}
	seen := namer{}
	for _, c := range d.Columns {
		name := columnName(c.Name)
		kind, portable := columnType(c, d.Schema.Technology)
		switch {
		case seen.claim(name) != name:
			made.problemf("%s has two columns named %s. Rename one in ODI, or read the table with a query.", d.Name, name)
			continue
		case !portable && made.File != "":
			made.problemf("The column %s of %s has the type %q, which kmrun cannot read from a file.", c.Name, d.Name, c.Type)
			kind = "text"
		case kind == "":
			entry.notef("The column %s has no type, so the model lacks it.", c.Name)
			continue
		case !portable:
			entry.notef("The column %s has the type %s, which only some databases have. Change it in the model if you move the table.", c.Name, kind)
		}
		made.types[name] = kind
		model.Columns = append(model.Columns, project.ModelColumn{
			Name: name, Type: kind, Description: c.Description, NotNull: c.Mandatory && made.File == "", HasDefault: c.HasDefault && made.File == "",
		})
	}
	if made.File != "" {
		model.Format = t.fileFormat(d, made, entry)
		if len(d.Keys)+len(d.References)+len(d.Conditions) > 0 {
			entry.notef("A file's model has no keys or rules. Add them as checks to the mapping that loads it.")
		}
		return model
	}
	model.View = d.View
	t.addConstraints(model, d, entry)
	return model
}

// addConstraints records a table's rules as facts. They become checks only in mappings that have flow control.
func (t *translator) addConstraints(model *project.Model, d *repository.Datastore, entry item) {
	for _, key := range d.Keys {
		if key.Primary {
			model.PrimaryKey = columnNames(key.Columns)
		} else {
			model.Constraints = append(model.Constraints, project.Check{Name: folded(key.Name), Unique: columnNames(key.Columns)})
		}
	}
	for _, reference := range d.References {
		if check, ok := t.referenceCheck(reference, model.Connection); ok {
			model.Constraints = append(model.Constraints, check)
		} else {
			entry.notef("The reference %s is left out: it is an expression, or its parent is a file or is not in the export.", reference.Name)
		}
	}
	for _, condition := range d.Conditions {
		switch {
		case condition.Filter:
			entry.doubtf("The condition %s is read as a filter, which mappings have their own copies of: %s", condition.Name, quoted(condition.SQL))
		case condition.SQL.Empty() || condition.SQL.Unreadable != "":
			entry.notef("The condition %s is left out, since its text is empty, encrypted or missing.", condition.Name)
		default:
			entry.doubtf("The condition %s is read as a rule. The importer has seen no condition in a real export.", condition.Name)
			model.Constraints = append(model.Constraints, project.Check{Name: folded(condition.Name), Condition: withoutAliases(condition.SQL, d).Text})
		}
	}
}

func (t *translator) referenceCheck(reference repository.Reference, connection string) (project.Check, bool) {
	if reference.Parent == nil || reference.Parent.Schema.IsFolder() {
		return project.Check{}, false
	}
	check := project.Check{Name: folded(reference.Name), References: t.datastore(reference.Parent).Location, Columns: columnNames(reference.Columns)}
	if to := columnNames(reference.To); !reflect.DeepEqual(to, check.Columns) {
		check.To = to
	}
	if check.References.Connection == connection {
		check.References.Connection = ""
	}
	return check, true
}
