package translate

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
)

// schema is a logical schema in the project: a schema on a connection, or a folder.
type schema struct {
	connection, name string
	// physical holds its schema in each of ODI's contexts.
	physical []string
	// folder is a template.
	folder   string
	encoding string
}

// settings are those of ODI's nth context. The first is the default, and so the project's own.
func (t *translator) settings(n int) *project.Settings {
	if n == 0 {
		return &t.out.Settings
	}
	return &t.out.Contexts[n-1].Settings
}

func (t *translator) translateTopology() {
	names := namer{}
	for _, code := range t.odi.Contexts[1:] {
		t.out.Contexts = append(t.out.Contexts, project.Context{Name: names.claim(slug(code))})
	}
	top := topology{translator: t, connections: map[string]string{}, connectionNames: namer{}, schemaNames: namer{}, servers: map[*repository.Server]item{}}
	for _, server := range t.odi.Servers {
		top.servers[server] = t.item("data server", server.Name)
	}
	for _, code := range t.odi.Contexts {
		if code != "" {
			t.item("context", code).Files = []string{project.SettingsFile}
		}
	}
	read, written := t.usedSchemas()
	for _, s := range slices.SortedStableFunc(slices.Values(t.odi.Schemas), func(x, y *repository.Schema) int { return cmp.Compare(x.Name, y.Name) }) {
		entry := t.item("logical schema", s.Name)
		switch {
		case !read[s]:
			entry.leaveOutf("No datastore is in it.")
			continue
		case s.IsFolder():
			t.schemas[s] = top.folder(s, entry, written[s])
		default:
			t.schemas[s] = top.schema(s, entry)
		}
		entry.Files = []string{project.SettingsFile}
	}
	t.listSharedSchemas(written)
	for _, entry := range top.servers {
		if entry.Files == nil {
			entry.leaveOutf("No datastore is on it, so it needs no connection.")
		}
	}
	if code := t.odi.Contexts[0]; code != "" { // so that --context takes each of ODI's
		t.out.Contexts = append(t.out.Contexts, project.Context{Name: names.claim(slug(code))})
	}
}

// listSharedSchemas completes each context that moves a schema with the written ones that it leaves in place. kmrun asks for
// that, and ODI's topology says that they are meant to be shared.
func (t *translator) listSharedSchemas(written map[*repository.Schema]bool) {
	for n := 1; n < len(t.odi.Contexts); n++ {
		listed := &t.settings(n).Schemas
		for _, s := range t.odi.Schemas {
			if made := t.schemas[s]; len(*listed) > 0 && written[s] && !s.IsFolder() && made.physical[n] == made.physical[0] {
				*listed = append(*listed, project.Setting{Name: made.name, Value: made.physical[n]})
			}
		}
	}
}

// usedSchemas finds the logical schemas that hold a datastore or a sequence, and those that hold a target.
func (t *translator) usedSchemas() (used, written map[*repository.Schema]bool) {
	used, written = map[*repository.Schema]bool{}, map[*repository.Schema]bool{}
	for _, d := range t.odi.Datastores {
		used[d.Schema] = true
	}
	for _, sequence := range t.odi.Sequences {
		used[t.logicalSchema(sequence.LschemaName)] = true
	}
	for _, m := range t.odi.Mappings {
		for _, c := range m.Components {
			if c.Datastore != nil {
				used[c.Datastore.Schema] = true
				written[c.Datastore.Schema] = written[c.Datastore.Schema] || len(c.Feeds()) > 0
			}
		}
	}
	return used, written
}

func (t *translator) logicalSchema(name string) *repository.Schema {
	if i := slices.IndexFunc(t.odi.Schemas, func(s *repository.Schema) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return t.odi.Schemas[i]
	}
	return nil
}

// topology makes the project's connections.
type topology struct {
	*translator
	// connections holds each one's name by its servers in all contexts.
	connections                  map[string]string
	connectionNames, schemaNames namer
	servers                      map[*repository.Server]item
}

// places lists a logical schema's physical one in each context. The Server is nil where it has none.
func (top topology) places(s *repository.Schema) []repository.Place {
	places := make([]repository.Place, len(top.odi.Contexts))
	for n, code := range top.odi.Contexts {
		places[n] = s.Places[code]
		if places[n].Server != nil {
			top.servers[places[n].Server].Files = []string{project.SettingsFile}
		}
	}
	return places
}

func (top topology) schema(s *repository.Schema, entry item) *schema {
	places := top.places(s)
	made := &schema{connection: top.connection(s, places, entry), name: top.schemaNames.claim(word(s.Name))}
	for n, place := range places {
		physical, inherited := cmp.Or(folded(place.Name), made.name), made.name
		if n > 0 {
			inherited = made.physical[0]
		}
		if place.Server == nil {
			physical = inherited
		} else if place.Name == "" {
			entry.notef("Its physical schema on %s has no name. Give %s one under schemas.", place.Server.Name, made.name)
		}
		made.physical = append(made.physical, physical)
		if physical != inherited {
			top.settings(n).Schemas = append(top.settings(n).Schemas, project.Setting{Name: made.name, Value: physical})
		}
	}
	return made
}

// connection gives one connection to all logical schemas that share a server in every context.
func (top topology) connection(s *repository.Schema, places []repository.Place, entry item) string {
	key, label := "", s.Name
	for _, place := range slices.Backward(places) {
		key += fmt.Sprintf("%p ", place.Server)
		if place.Server != nil {
			label = place.Server.Name
		}
	}
	if len(s.Places) == 0 {
		key = s.Name
	}
	name, known := top.connections[key]
	if !known {
		name = top.connectionNames.claim(word(label))
		top.connections[key] = name
	}
	for n, place := range places {
		url := "${" + environmentName(name, "URL") + "}"
		if n > 0 {
			url = "${" + environmentName(name, top.out.Contexts[n-1].Name, "URL") + "}"
		}
		switch {
		case n > 0 && (len(s.Places) == 0 || place.Server == places[0].Server && place.Server != nil):
			continue
		case len(s.Places) == 0:
			entry.notef("The export does not say where it is. Set %s for the connection %s, and map the schema %s under schemas.", url, name, word(s.Name))
		case place.Server == nil:
			// Inheriting the default would let a test context write into production.
			entry.notef("%s has no physical schema for it. There, the connection %s is %s.", top.describeContext(n), name, url)
		default:
			url = serverURL(place.Server, cmp.Or(place.Server.Technology, s.Technology), top.servers[place.Server])
		}
		if !known {
			top.settings(n).Connections = append(top.settings(n).Connections, project.Setting{Name: name, Value: url})
		}
	}
	return name
}

func (top topology) describeContext(n int) string {
	if code := top.odi.Contexts[n]; code != "" {
		return "The context " + code
	}
	return "The export has no default context, so a run without --context"
}

func environmentName(parts ...string) string {
	for i, part := range parts {
		parts[i] = word(part)
	}
	return strings.ToUpper(strings.Join(parts, "_"))
}

// folder gives a logical schema of files its folder, which is a variable where it is not the same everywhere.
func (top topology) folder(s *repository.Schema, entry item, written bool) *schema {
	made, variable := &schema{}, ""
	folders := make([]string, len(top.odi.Contexts))
	places := top.places(s)
	for n, place := range places {
		folders[n] = strings.TrimRight(strings.ReplaceAll(place.Name, `\`, "/"), "/")
		if place.Server != nil {
			made.encoding = cmp.Or(made.encoding, fileEncoding(place.Server, top.servers[place.Server]))
		}
		usable := filepath.IsLocal(folders[n]) && !strings.ContainsAny(folders[n], ":#<*?[{")
		if n > 0 && (place.Server != nil && place.Name == places[0].Name || place.Server == nil && !written) {
			folders[n] = folders[0]
		} else if !usable {
			variable = cmp.Or(variable, word(s.Name)+"_dir")
			folders[n] = "data/" + word(s.Name)
			if n > 0 {
				folders[n] += "_" + top.out.Contexts[n-1].Name
			}
			was := "no folder for it"
			if place.Name != "" {
				was = "it in " + place.Name + ", which is not a folder inside the project"
			}
			entry.notef("%s has %s. Put its files in %s, or set the variable %s.", top.describeContext(n), was, folders[n], variable)
		}
	}
	made.folder = folders[0]
	if variable == "" && len(slices.Compact(slices.Clone(folders))) == 1 {
		return made
	}
	variable = top.varNames.claim(word(s.Name) + "_dir")
	for n, folder := range folders {
		if n == 0 || folder != folders[0] {
			top.settings(n).Vars = append(top.settings(n).Vars, project.Setting{Name: variable, Value: folder})
		}
	}
	made.folder = varAction(variable)
	return made
}
