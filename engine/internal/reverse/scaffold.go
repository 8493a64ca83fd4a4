package reverse

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
)

// subject is a described table or file.
type subject struct {
	*facts
	model      *mapping.Model // nil if it had none
	connection string
	table      dialect.TableName
	path       string
	// written is the table or the path as its model spells it.
	written string

	mapping, target string
}

func (s *subject) name() string {
	if s.path != "" {
		return slug(stem(s.path))
	}
	return slug(s.table.Name)
}

// scaffold adds a mapping for each subject that no mapping yet copies into the schema. It never makes an existing table the
// target.
func (j *job) scaffold(ctx context.Context) error {
	d, err := j.Connections.Dialect(mapping.DefaultConnection)
	if err != nil {
		return err
	}
	targets := make([]dialect.TableName, len(j.subjects))
	names := map[string]int{}
	for i := range j.subjects {
		s := &j.subjects[i]
		name := s.name()
		names[name]++
		if names[name] > 1 {
			name = fmt.Sprintf("%s_%d", name, names[name])
			names[name]++
		}
		s.mapping, s.target = slug(j.Scaffold)+"_"+name, j.Scaffold+"."+name
		if targets[i], err = j.Project.ParseTable(s.target); err != nil {
			return err
		}
	}
	session, err := j.Connections.Session(ctx, mapping.DefaultConnection)
	if err != nil {
		return err
	}
	defer session.Close()
	existing, err := session.Tables(ctx, targets)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, m := range j.Project.Mappings {
		taken[strings.ToLower(m.Name)] = true
	}
	for i := range j.subjects {
		s := &j.subjects[i]
		outcome := Outcome{File: "mappings/" + slug(j.Scaffold) + "/" + s.mapping + ".yaml", Subject: s.target, Status: Skipped}
		_, missing := os.Lstat(filepath.Join(j.Project.Dir, outcome.File))
		switch writers := j.Project.Writers(&mapping.Table{Connection: mapping.DefaultConnection, Name: targets[i]}); {
		case len(writers) > 0:
			outcome.File, outcome.Notes = writers[0].Pos.File, []string{"this mapping writes the table already"}
		case existing[i] != nil:
			outcome.Notes = []string{"the table exists, and a scaffolded mapping would replace its rows; scaffold into another schema"}
		case missing == nil || taken[s.mapping]:
			outcome.Notes = []string{"there is a mapping called " + s.mapping + " already"}
		default:
			outcome.Status, taken[s.mapping] = New, true
			if err := s.draft(d, &outcome); err != nil {
				return err
			}
		}
		j.outcomes = append(j.outcomes, outcome)
	}
	return nil
}

// draft writes a mapping that keeps a copy of the subject in a database that speaks d.
func (s *subject) draft(d dialect.Dialect, outcome *Outcome) error {
	source := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	switch {
	case s.path != "":
		add(source, "file", text(s.written))
	case s.connection == mapping.DefaultConnection:
		source = text(s.written)
	default:
		add(source, "connection", text(s.connection))
		add(source, "table", text(s.written))
	}
	columns, renamed := &yaml.Node{Kind: yaml.MappingNode}, s.targetNames()
	for _, c := range s.columns {
		if _, _, err := d.Carry(c.Type); err != nil && s.connection != mapping.DefaultConnection {
			outcome.Notes = append(outcome.Notes, fmt.Sprintf("column %s is left out: %v", c.Name, err))
			continue
		}
		add(columns, renamed[strings.ToLower(c.Name)], &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
	}
	key := s.primaryKey
	if s.model != nil && len(s.model.Key) > 0 {
		key = nil
		for _, name := range s.model.Key {
			key = append(key, name.Text)
		}
	}
	key = slices.Clone(key)
	for i, name := range key {
		key[i] = cmp.Or(renamed[strings.ToLower(name)], name)
	}
	ikm := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	if len(key) > 0 {
		add(ikm, "use", text("merge"))
		add(ikm, "deletes", text("delete"))
	} else {
		add(ikm, "use", text("append"))
		add(ikm, "truncate", flag(true))
		ikm.LineComment = "# with a key, merge would write only what has changed"
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	add(root, "source", source)
	add(root, "target", text(s.target))
	add(root, "key", list(key))
	add(root, "ikm", ikm)
	add(root, "columns", columns)
	written, err := encode(root)
	outcome.text = []byte(written)
	return err
}

// targetNames gives each column, by its name in lower case, a name without spaces if that still finds it.
func (s *subject) targetNames() map[string]string {
	uses, names := map[string]int{}, map[string]string{}
	for _, c := range s.columns {
		uses[dialect.Squeeze(strings.ToLower(c.Name))]++
	}
	for _, c := range s.columns {
		folded := strings.ToLower(c.Name)
		names[folded] = c.Name
		if uses[dialect.Squeeze(folded)] == 1 && strings.Contains(c.Name, " ") {
			names[folded] = dialect.Squeeze(c.Name)
		}
	}
	return names
}
