package module

import (
	"strings"
	"sync"
	"text/template/parse"

	"github.com/kmrun/kmrun/engine/internal/templating"
	"github.com/kmrun/kmrun/internal/diag"
)

// functionNames is every function that a template can call, for the parser.
var functionNames = sync.OnceValue(func() map[string]any { return templating.FunctionNames((&machine{}).functions()) })

// lazyTemplate is the template of a step, a fragment or a header field.
type lazyTemplate struct {
	tree func() (*parse.Tree, error)
	// callsOthers means that it may reach other templates without include.
	callsOthers bool
}

// addTemplate parses a project's template at once, to report its mistakes. A built-in one is parsed on first use, since
// a run uses few of them, unless it may define others.
func (m *Module) addTemplate(name, text string, start diag.Pos) error {
	hasBlock := strings.Contains(text, "block")
	callsOthers := hasBlock || strings.Contains(text, "template")
	parseAll := func() (map[string]*parse.Tree, error) {
		trees := map[string]*parse.Tree{}
		return trees, templating.Parse(trees, name, text, start, functionNames())
	}
	if m.BuiltIn && !hasBlock && !strings.Contains(text, "define") {
		m.templates[name] = &lazyTemplate{sync.OnceValues(func() (*parse.Tree, error) {
			trees, err := parseAll()
			return trees[name], err
		}), callsOthers}
		return nil
	}
	trees, err := parseAll()
	for defined, tree := range trees {
		m.templates[defined] = &lazyTemplate{func() (*parse.Tree, error) { return tree, nil }, callsOthers}
	}
	return err
}
