package mapping

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/kmrun/kmrun/engine/internal/templating"
	"github.com/kmrun/kmrun/internal/diag"
)

var macroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// macro is a fragment that any SQL of a mapping can include.
type macro struct {
	Name
	tree *parse.Tree
	// includes are the macros that it names, in any of its branches.
	includes []Name
}

// readMacros reads the project's macros, and those of km_path whose names are still free.
func (l *loader) readMacros() {
	l.macros = map[string]*macro{}
	folders := []Folder{{Shown: ".", Dir: l.Dir}}
	for _, folder := range append(folders, l.KMPath...) {
		own := map[string]*macro{}
		for _, name := range l.listFiles(folder, "macros") {
			if hasExtension(name, ".sql") {
				l.readMacroFile(folder, name, own)
			} else if folder.Dir == l.Dir {
				l.Unread = append(l.Unread, name)
			}
		}
		for name, m := range own {
			if l.macros[name] == nil {
				l.macros[name] = m
			}
		}
	}
	checked := map[*macro]bool{}
	for _, name := range sortedKeys(l.macros) {
		l.checkIncludes(l.macros[name], nil, checked)
	}
}

func (l *loader) readMacroFile(folder Folder, name string, into map[string]*macro) {
	start := diag.Pos{File: path.Join(folder.Shown, name), Line: 1}
	text, err := readSQL(folder.join(name), start.File)
	if err != nil {
		l.errs = append(l.errs, err)
		return
	}
	const hint = "start each macro with a line `-- fragment: NAME`, in letters, digits and underscores"
	sections, stray := templating.Split(text, start)
	if stray != nil {
		l.failf(*stray, "this text belongs to no macro").hint(hint)
	}
	for _, s := range sections {
		if s.Kind != "fragment" || len(s.Words) != 1 || !macroName.MatchString(s.Words[0].Text) {
			l.failf(s.Pos, "this line does not name a macro").hint(hint)
			continue
		}
		m := &macro{Name: Name(s.Words[0])}
		if other := into[m.Text]; other != nil {
			l.failf(m.Pos, "macro %s is already defined at %s", m.Text, other.Pos).hint("rename one of the two")
			continue
		}
		into[m.Text] = m
		body := diag.Pos{File: start.File, Line: s.Pos.Line + 1}
		if m.tree, err = parseMacro(strings.TrimRight(s.Body(), " \t\n"), body); err != nil {
			l.errs = append(l.errs, err)
		} else {
			l.inspect(m, m.tree.Root, false)
		}
	}
}

func parseMacro(text string, start diag.Pos) (*parse.Tree, error) {
	trees := map[string]*parse.Tree{}
	if err := templating.Parse(trees, "", text, start, macroFunctionNames()); err != nil {
		return nil, err
	}
	if len(trees) != 1 || trees[""] == nil {
		return nil, diag.Invalidf(start, "a macro cannot define another").WithHint("give the inner macro a line `-- fragment: NAME` of its own")
	}
	return trees[""], nil
}

// inspect notes the macros and the variables that a macro names. Deciding is set inside the condition of a branch or a loop.
func (l *loader) inspect(m *macro, node parse.Node, deciding bool) {
	visit(node, func(node parse.Node) bool {
		switch n := node.(type) {
		case *parse.TemplateNode:
			l.failf(templating.Place(m.tree, n), "a macro cannot call a template").hint(`write {{ include %q . }}`, n.Name)
		case *parse.BranchNode:
			l.inspect(m, n.Pipe, true)
			l.inspect(m, n.List, false)
			l.inspect(m, n.ElseList, false)
			return false
		case *parse.CommandNode:
			l.inspectCall(m, n, deciding)
		}
		return true
	})
}

func (l *loader) inspectCall(m *macro, call *parse.CommandNode, deciding bool) {
	var name Name
	if len(call.Args) > 1 {
		if text, ok := call.Args[1].(*parse.StringNode); ok {
			name.Text = text.Text
		}
	}
	function, ok := call.Args[0].(*parse.IdentifierNode)
	if !ok || !slices.Contains([]string{"include", "var", "value"}, function.Ident) {
		return
	}
	name.Pos = templating.Place(m.tree, call)
	switch {
	case function.Ident == "include" && name.Text == "":
		l.failf(name.Pos, "include needs a macro's name in quotes").hint("choose between macros with if and else")
	case function.Ident == "include":
		m.includes = append(m.includes, name)
	case function.Ident == "var" && deciding:
		l.failf(name.Pos, "`var` gives SQL text, so it cannot be used in a condition or a loop").hint("write `value %q` to get the variable's value", name.Text)
	case name.Text != "":
		l.knownVars[name.Text] = true
	}
}

// visit calls enter for a node of a template and, where that returns true, for the nodes inside it.
func visit(node parse.Node, enter func(parse.Node) bool) {
	if list, isList := node.(*parse.ListNode); isList && list == nil || !enter(node) {
		return
	}
	var inside []parse.Node
	switch n := node.(type) {
	case *parse.ListNode:
		inside = n.Nodes
	case *parse.ActionNode:
		inside = []parse.Node{n.Pipe}
	case *parse.IfNode:
		inside = []parse.Node{&n.BranchNode}
	case *parse.WithNode:
		inside = []parse.Node{&n.BranchNode}
	case *parse.RangeNode:
		inside = []parse.Node{&n.BranchNode}
	case *parse.PipeNode:
		for _, command := range n.Cmds {
			inside = append(inside, command)
		}
	case *parse.CommandNode:
		inside = n.Args
	case *parse.ChainNode:
		inside = []parse.Node{n.Node}
	}
	for _, node := range inside {
		visit(node, enter)
	}
}

// checkIncludes refuses a macro that includes an unknown one, or itself. Callers are the macros that lead to m.
func (l *loader) checkIncludes(m *macro, callers []string, checked map[*macro]bool) {
	if checked[m] {
		return
	}
	checked[m], callers = true, append(callers, m.Text)
	for _, name := range m.includes {
		switch start := slices.Index(callers, name.Text); {
		case l.macros[name.Text] == nil:
			l.unknown(name, "macro", sortedKeys(l.macros))
			m.tree = nil
		case start >= 0:
			l.failf(name.Pos, "a macro cannot include itself: %s -> %s", strings.Join(callers[start:], " -> "), name.Text).
				hint("loop over a list with range")
			m.tree = nil
		default:
			l.checkIncludes(l.macros[name.Text], callers, checked)
		}
	}
}
