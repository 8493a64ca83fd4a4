package trial

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
)

// targetName is how a test can name the mapping's own target.
const targetName = "target"

// input is a table, or the files of a path, that a mapping reads.
type input struct {
	table *mapping.Table
	// files are the sources that have the path.
	files   []*mapping.File
	aliases []string
	model   *mapping.Model
	// subscriber is a mapping that reads the table through a journal.
	subscriber *mapping.Mapping
	// optional means that it may not be read at all.
	optional bool

	// given holds what each run gives it.
	given map[int][]*given
	// columns are those that it was made with, and key the ones that identify a row of a journal's table.
	columns, key []dialect.Column
	current      []row
}

// given is a test's rows for one input in one run.
type given struct {
	mapping.Given
	// path is set if the test names one file of a glob.
	path string
	grid *grid
}

func (in *input) String() string {
	if in.table == nil {
		return filepath.ToSlash(in.files[0].Path)
	}
	return in.table.Name.String()
}

// inside keeps a path from leading out of the scratch folder.
func inside(path string) string {
	path = filepath.Clean(path)
	if filepath.IsLocal(path) {
		return path
	}
	return filepath.Join("outside", strings.NewReplacer("..", "_", ":", "_").Replace(path))
}

// covers reports whether a path is the input's, or one that its glob matches.
func (in *input) covers(path string) bool {
	if in.table != nil {
		return false
	}
	matched, _ := filepath.Match(in.files[0].Path, inside(path)) // the run reports a malformed glob
	return matched || in.files[0].Path == inside(path)
}

func (t *trial) pathOf(f *mapping.File) string { return inside(t.Project.PathWith(f, t.Test.Vars)) }

func (t *trial) isTarget(in *input, target *mapping.Target) bool {
	if target.File != nil {
		return in.covers(t.pathOf(target.File))
	}
	return in.table != nil && in.table.Is(target.Table)
}

func (t *trial) tableInput(table *mapping.Table, optional bool) *input {
	i := slices.IndexFunc(t.inputs, func(in *input) bool { return in.table != nil && in.table.Is(table) })
	if i < 0 {
		i, t.inputs = len(t.inputs), append(t.inputs, &input{table: table, model: t.Project.TableModel(table.Connection, table.Name), optional: true})
	}
	t.inputs[i].optional = t.inputs[i].optional && optional
	return t.inputs[i]
}

func (t *trial) fileInput(f *mapping.File) *input {
	f.Move(t.pathOf(f))
	i := slices.IndexFunc(t.inputs, func(in *input) bool { return in.table == nil && in.files[0].Path == f.Path })
	if i < 0 {
		i, t.inputs = len(t.inputs), append(t.inputs, &input{})
	}
	t.inputs[i].files = append(t.inputs[i].files, f)
	return t.inputs[i]
}

// gives reports whether any run gives rows under a name.
func (t *trial) gives(name string) bool {
	return slices.ContainsFunc(t.Test.Runs, func(run mapping.TestRun) bool {
		return slices.ContainsFunc(run.Given, func(g mapping.Given) bool { return strings.EqualFold(g.Name.Text, name) })
	})
}

// inputsOf lists what the copy of a mapping reads, and points its files into the scratch folder.
func (t *trial) inputsOf(m *mapping.Mapping) (inputs []*input) {
	tested := m.Name == t.Mapping.Name
	m.Walk(func(s *mapping.Source) bool {
		if tested && s.Table == nil && s.File == nil && s.Journal == nil && t.gives(s.As) {
			// A table stands in for the query, the union or the reused flow.
			s.Connection = cmp.Or(s.Connection, mapping.DefaultConnection)
			s.Table = &mapping.Table{Connection: s.Connection, Name: t.ownTable("given_" + s.As), Pos: s.Pos}
			s.Query, s.Mapping, s.Union, s.Distinct = mapping.SQL{}, nil, nil, false
		}
		t.replaceLoader(s)
		var in *input
		switch {
		case s.Table != nil:
			in = t.tableInput(s.Table, false)
		case s.File != nil:
			in = t.fileInput(s.File)
		case s.Journal != nil:
			in = t.tableInput(s.Journal.Table, false)
			in.subscriber = m
		default:
			return true
		}
		inputs = append(inputs, in)
		if tested {
			in.aliases = append(in.aliases, fold(s.As))
		}
		return false
	})
	for _, check := range m.Checks {
		if check.Parent != nil {
			inputs = append(inputs, t.tableInput(check.Parent, false))
		}
	}
	for _, table := range t.Project.Mentioned(m) {
		inputs = append(inputs, t.tableInput(table, true))
	}
	return inputs
}

// names reports whether a test's name for some rows means an input.
func (t *trial) names(name mapping.Name, in *input) bool {
	if slices.Contains(in.aliases, fold(name.Text)) || in.covers(name.Text) {
		return true
	}
	if in.table == nil {
		return false
	}
	name.Text = strings.TrimPrefix(name.Text, in.table.Connection+":")
	table, err := t.Project.Table(in.table.Connection, name)
	return err == nil && table.Is(in.table)
}

func (t *trial) isGiven(in *input) bool {
	return slices.ContainsFunc(t.Test.Runs, func(run mapping.TestRun) bool {
		return slices.ContainsFunc(run.Given, func(g mapping.Given) bool { return t.names(g.Name, in) })
	})
}
