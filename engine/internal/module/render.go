package module

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"

	"github.com/kmrun/kmrun/engine/internal/templating"
	"github.com/kmrun/kmrun/internal/diag"
)

// Renderer renders one KM for one use. It is not safe for concurrent use.
type Renderer struct {
	Module *Module
	scope  *Scope
	data   any
}

// Renderer binds the KM to what its templates see. Data is a pointer to the kind's context, which embeds scope.
// Both are read at each rendering, so they may change between steps.
func (m *Module) Renderer(scope *Scope, data any) *Renderer {
	return &Renderer{Module: m, scope: scope, data: data}
}

// Render gives a step's statement, or "" if it renders blank.
func (r *Renderer) Render(step *Step) (string, error) {
	if runs, err := r.runs(step); !runs {
		return "", err
	}
	text, err := r.execute(step.template, r.data)
	if err != nil {
		return "", err
	}
	if step.IsLocal() && step.Pipe == "" {
		return step.localText(text), nil
	}
	statement, single := tidy(text)
	if !single {
		return "", diag.Invalidf(step.Pos, "step %s holds more than one statement", step.Name).WithHint("give each its own `-- step:` line")
	}
	return statement, nil
}

// RowsQuery gives the query of a step's if_rows, or "" if the step runs without asking.
func (r *Renderer) RowsQuery(step *Step) (string, error) {
	if step.IfRows == "" {
		return "", nil
	}
	text, err := r.execute(step.IfRows, r.data)
	query, single := tidy(text)
	if err == nil && !single {
		return "", diag.Invalidf(step.Pos, "fragment %s holds more than one statement, and if_rows needs one query", step.IfRows)
	}
	return query, err
}

// Fragment renders one of the KM's fragments on its own, with no blanks around it.
func (r *Renderer) Fragment(name string, data any) (string, error) {
	text, err := r.execute(name, data)
	return strings.TrimSpace(text), err
}

func (r *Renderer) execute(name string, data any) (string, error) {
	m := r.Module.machine()
	defer r.Module.machines.Put(m)
	m.Renderer, m.bound = r, *r.scope
	m.budget.Reset()
	return m.include(name, data)
}

// machine is a KM's templates with their functions. Making one costs far more than a rendering, so they are reused.
type machine struct {
	*Renderer // whose turn it is
	// bound is a copy of that renderer's scope, in the one place from which the functions read it.
	bound  Scope
	set    *template.Template // holds those that have been used
	budget templating.Budget
	// found holds the answers of lookUp, by name and database.
	found map[[2]string]*template.Template
}

func (m *Module) machine() *machine {
	if idle, ok := m.machines.Get().(*machine); ok {
		return idle
	}
	made := &machine{found: map[[2]string]*template.Template{}}
	made.set = made.budget.NewSet(made.functions())
	return made
}

func (m *machine) include(name string, data any) (string, error) {
	fragment, err := m.lookUp(name)
	if err != nil {
		return "", err
	}
	return m.budget.Execute(fragment, data, func() templating.Vocabulary {
		return templating.Vocabulary{Fields: members(reflect.TypeOf(m.data)), Keys: m.scope.mapKeys()}
	})
}

// lookUp finds a template, or its variant for the database.
func (m *machine) lookUp(name string) (*template.Template, error) {
	key := [2]string{name, m.bound.Dialect.Name}
	if found := m.found[key]; found != nil {
		return found, nil
	}
	all := m.Module.templates
	if variant := name + variantMark + m.bound.Dialect.Name; all[variant] != nil {
		name = variant
	}
	if all[name] == nil {
		return nil, fmt.Errorf("unknown fragment %q; %s", name, diag.Suggest(name, m.Module.fragments()))
	}
	needed := []string{name}
	if all[name].callsOthers {
		needed = keys(all)
	}
	for _, name := range needed {
		tree, err := all[name].tree()
		if err != nil {
			return nil, err
		}
		_, _ = m.set.AddParseTree(name, tree) // never fails
	}
	m.found[key] = m.set.Lookup(name)
	return m.found[key], nil
}

func members(t reflect.Type) []string {
	var names []string
	for method := range t.Methods() {
		names = append(names, method.Name)
	}
	for _, field := range reflect.VisibleFields(t.Elem()) {
		if field.IsExported() && !field.Anonymous {
			names = append(names, field.Name)
		}
	}
	return names
}
