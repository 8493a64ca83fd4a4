package module

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// Limits on one rendering, far above what a real KM needs.
const (
	MaxRendered = 16 << 20 // bytes
	maxWrites   = 5_000_000
	maxDepth    = 64
)

var (
	errTooLarge = fmt.Errorf("the template renders more than %d bytes", MaxRendered)
	errTooLong  = fmt.Errorf("the template takes more than %d actions; look for a loop that does not end", maxWrites)
	errTooDeep  = fmt.Errorf("fragments are nested more than %d deep; look for one that includes itself", maxDepth)

	templateError = regexp.MustCompile(`(?s)^template: (.*?):(\d+):(?:(\d+):)? (?:executing ".*?" at <.*?>: )?(?:error calling \w+: )?(.*)$`)
	unknownName   = regexp.MustCompile(`^(?:can't evaluate field (\w+) in type .*|map has no entry for key "(.*)"|function "(\w+)" not defined)$`)
)

// parseTemplate adds text, and what it defines, to trees. Padding makes the template's line numbers the file's.
func parseTemplate(trees map[string]*parse.Tree, name, text string, start diag.Pos) error {
	padding := ""
	if start.Line > 1 {
		padding = "{{/*" + strings.Repeat("\n", start.Line-2) + "*/ -}}\n"
	}
	parsed, err := parse.Parse(start.File, padding+text, "", "", functionNames())
	if err != nil {
		return locate(err, start, vocabulary{functions: keys(functionNames())})
	}
	for defined, tree := range parsed {
		if defined == start.File {
			defined = name
		}
		meter(tree.Root, true)
		trees[defined] = tree
	}
	return nil
}

// meter makes every loop and template write at least once per turn, so that the writer can count turns.
func meter(list *parse.ListNode, repeated bool) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.IfNode:
			meter(n.List, false)
			meter(n.ElseList, false)
		case *parse.WithNode:
			meter(n.List, false)
			meter(n.ElseList, false)
		case *parse.RangeNode:
			meter(n.List, true)
			meter(n.ElseList, false)
		}
	}
	if repeated {
		list.Nodes = append([]parse.Node{&parse.TextNode{NodeType: parse.NodeText, Pos: list.Pos}}, list.Nodes...)
	}
}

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

// machine is a KM's templates with their functions. Making one costs far more than a rendering, so they are reused.
type machine struct {
	*Renderer // whose turn it is
	// bound is a copy of that renderer's scope, in the one place from which the functions read it.
	bound Scope
	set   *template.Template

	writes, depth int
}

func (m *Module) machine() *machine {
	if idle, ok := m.machines.Get().(*machine); ok {
		return idle
	}
	made := &machine{}
	made.set = template.New("").Option("missingkey=error").Funcs(pureFunctions()).Funcs(made.functions())
	for name, tree := range m.templates {
		_, _ = made.set.AddParseTree(name, tree) // never fails
	}
	return made
}

// Render gives a step's statement, or "" if it renders blank.
func (r *Renderer) Render(step *Step) (string, error) {
	if runs, err := r.runs(step); !runs {
		return "", err
	}
	text, err := r.execute(step.template)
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

func (r *Renderer) execute(name string) (string, error) {
	m := r.Module.machine()
	defer r.Module.machines.Put(m)
	m.Renderer, m.bound, m.writes = r, *r.scope, 0
	return m.include(name, r.data)
}

func (r *machine) include(name string, data any) (string, error) {
	if r.set.Lookup(name) == nil {
		return "", fmt.Errorf("unknown fragment %q; %s", name, diag.Suggest(name, r.Module.fragments()))
	}
	if r.depth >= maxDepth {
		return "", errTooDeep
	}
	r.depth++
	defer func() { r.depth-- }()
	out := meteredWriter{writes: &r.writes}
	if err := r.set.ExecuteTemplate(&out, name, data); err != nil {
		valid := vocabulary{fields: members(reflect.TypeOf(r.data)), keys: r.scope.mapKeys()}
		return "", locate(err, diag.Pos{File: r.Module.templates[name].ParseName}, valid)
	}
	return out.text.String(), nil
}

type meteredWriter struct {
	text   strings.Builder
	writes *int
}

func (w *meteredWriter) Write(p []byte) (int, error) {
	if *w.writes++; *w.writes > maxWrites {
		return 0, errTooLong
	}
	if w.text.Len()+len(p) > MaxRendered {
		return 0, errTooLarge
	}
	return w.text.Write(p)
}

// vocabulary holds the names that a template could have meant.
type vocabulary struct {
	fields, keys, functions []string
}

// locate turns text/template's error into one with a place and the nearest valid names.
func locate(err error, pos diag.Pos, valid vocabulary) error {
	if inner, ok := errors.AsType[*diag.Error](err); ok && inner.Pos.File != "" {
		return inner
	}
	parts := templateError.FindStringSubmatch(err.Error())
	if parts == nil {
		return diag.Invalidf(pos, "%w", err)
	}
	pos = diag.Pos{File: parts[1]}
	pos.Line, _ = strconv.Atoi(parts[2])
	if col, err := strconv.Atoi(parts[3]); err == nil {
		pos.Col = col + 1
	}
	switch name := unknownName.FindStringSubmatch(parts[4]); {
	case name == nil:
	case name[1] != "":
		return diag.Unknown(pos, "field", name[1], valid.fields)
	case name[2] != "":
		return diag.Unknown(pos, "name", name[2], valid.keys)
	default:
		return diag.Unknown(pos, "function", name[3], valid.functions)
	}
	return diag.Invalidf(pos, "%s", parts[4])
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

var blankLines = regexp.MustCompile(`[ \t]*\n\s*\n`)

// tidy drops the blank lines that actions leave and a closing semicolon, and leaves strings alone. Single is false if
// the text is several statements. A procedural block keeps its semicolons.
func tidy(text string) (statement string, single bool) {
	var out strings.Builder
	out.Grow(len(text))
	var first, last sqltext.Token
	isBlock, closed := false, false
	for token := range sqltext.All(text) {
		if closed {
			return "", false
		}
		if last.End == 0 {
			first, last.End, isBlock = token, token.Start, token.Is("begin") || token.Is("declare")
		}
		isBlock = isBlock || token.Kind == sqltext.Word && first.Is("create") && token.Is("begin")
		if closed = !isBlock && token.Kind == sqltext.Symbol && token.Text == ";"; closed {
			continue
		}
		gap := text[last.End:token.Start]
		if len(gap) > 1 && strings.Count(gap, "\n") > 1 {
			gap = blankLines.ReplaceAllString(gap, "\n")
		}
		out.WriteString(gap)
		out.WriteString(text[token.Start:token.End])
		last = token
	}
	return out.String(), true
}
