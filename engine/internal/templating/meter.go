package templating

import (
	"fmt"
	"slices"
	"text/template"
	"text/template/parse"
)

// Limits on one rendering, far above what a real template needs.
const (
	maxRendered = 16 << 20 // bytes
	maxActions  = 5_000_000
	maxDepth    = 64

	// An include counts as several actions. So does a long list or a large value, in which an item weighs as much as some text.
	includeActions = 16
	bytesPerAction = 256
	itemBytes      = 64

	// weighing is a function that only meter can call, since the parser does not know it.
	weighing = "km__weigh"
)

var (
	errTooLarge = fmt.Errorf("the template renders more than %d bytes", maxRendered)
	errTooLong  = fmt.Errorf("the template takes more than %d actions; look for a loop that does not end", maxActions)
	errTooDeep  = fmt.Errorf("fragments are nested more than %d deep; look for one that includes itself", maxDepth)
)

// meter makes every loop and template write at least once per turn, so that the writer can count turns. It also has
// each value weighed that is assigned to a variable again, since that is how one can grow from turn to turn.
func meter(list *parse.ListNode, repeated bool) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			meterAssignment(n.Pipe)
		case *parse.IfNode:
			meterBranch(&n.BranchNode, false)
		case *parse.WithNode:
			meterBranch(&n.BranchNode, false)
		case *parse.RangeNode:
			meterBranch(&n.BranchNode, true)
		}
	}
	if repeated {
		list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText, Pos: list.Pos}))
	}
}

func meterBranch(branch *parse.BranchNode, repeated bool) {
	meterAssignment(branch.Pipe)
	meter(branch.List, repeated)
	meter(branch.ElseList, false)
}

func meterAssignment(pipe *parse.PipeNode) {
	if pipe.IsAssign {
		call := parse.NewIdentifier(weighing).SetPos(pipe.Pos)
		pipe.Cmds = append(pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pipe.Pos, Args: []parse.Node{call}})
	}
}

// Budget keeps one rendering within the limits. The zero Budget has spent nothing.
type Budget struct {
	actions, depth int
	// text holds what the templates under way have written so far, the innermost last.
	text []byte
}

// Reset starts a new rendering, which reuses the memory of the last.
func (b *Budget) Reset() { *b = Budget{text: b.text[:0]} }

// NewSet starts a set of templates that spend this budget. They can call the pure functions, and some more.
func (b *Budget) NewSet(functions template.FuncMap) *template.Template {
	return template.New("").Option("missingkey=error").Funcs(pureFunctions()).Funcs(functions).Funcs(template.FuncMap{weighing: b.weigh})
}

// Execute renders a template of the set. A function of that template may call Execute again. Valid is asked
// only for the hint of an error.
func (b *Budget) Execute(t *template.Template, data any, valid func() Vocabulary) (string, error) {
	if b.depth >= maxDepth {
		return "", errTooDeep
	}
	out := meteredWriter{Budget: b, start: len(b.text)}
	b.depth++
	defer func() { b.depth, b.text = b.depth-1, b.text[:out.start] }()
	b.actions += includeActions
	if _, err := b.weigh(data); err != nil {
		return "", err
	}
	if err := t.Execute(&out, data); err != nil {
		return "", locate(err, t.ParseName, valid())
	}
	return string(b.text[out.start:]), nil
}

func (b *Budget) spend(actions int) error {
	b.actions += actions
	if b.actions > maxActions {
		return errTooLong
	}
	return nil
}

// weigh passes a value on, unless it is too large.
func (b *Budget) weigh(value any) (any, error) {
	size := weight(value, 0)
	if size > maxRendered {
		return nil, errTooLarge
	}
	if list, ok := value.([]any); ok { // a longer one shares its items with the last, so only their number costs much
		size = size/16 + len(list)*itemBytes/2
	}
	return value, b.spend(size / bytesPerAction)
}

// guardProduct stops a function that can repeat one argument for each piece of another. Its result could fill the
// memory before anything had weighed it.
func guardProduct(args ...any) {
	heaviest := 0
	for _, arg := range args {
		size := weight(arg, 0)
		if size*heaviest > itemBytes*maxRendered {
			panic(errTooLarge) // text/template turns a function's panic into its error
		}
		heaviest = max(heaviest, size)
	}
}

// weight adds to sum about what a value takes when it is written out. It stops once past the limit.
func weight(value any, sum int) int {
	sum += itemBytes
	if sum > maxRendered {
		return sum
	}
	switch v := value.(type) {
	case string:
		sum += len(v)
	case []string:
		for _, item := range v {
			sum += itemBytes + len(item)
		}
	case []any:
		for _, item := range v {
			sum = weight(item, sum)
		}
	case map[string]any:
		for _, item := range v {
			sum = weight(item, sum)
		}
	}
	return sum
}

type meteredWriter struct {
	*Budget
	start int // of its own text
}

func (w *meteredWriter) Write(p []byte) (int, error) {
	if err := w.spend(1); err != nil {
		return 0, err
	}
	if len(w.text)-w.start+len(p) > maxRendered {
		return 0, errTooLarge
	}
	w.text = append(w.text, p...)
	return len(p), nil
}
