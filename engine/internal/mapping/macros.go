package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/kmrun/kmrun/engine/internal/templating"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// A macro knows no database. Where it calls var, now, table or literal, it writes a placeholder, and its text is then cut
// into the same pieces as a mapping's own SQL. So contexts, dependencies and quoting treat both alike.

// placeholder is an action as a macro can pass it around and print it.
type placeholder struct{ piece }

// String uses only what survives a change of letter case. The space keeps an empty text from vanishing.
func (p placeholder) String() string {
	return fmt.Sprintf("%s%d %d %x%s", slot, p.kind, p.valueKind, p.text+" ", slot)
}

// errBrokenMacro stands for a mistake in a macro's own file, which has been reported.
var errBrokenMacro = errors.New("the macro has a mistake")

// expander writes out the macros in one piece of SQL.
type expander struct {
	*Project
	budget templating.Budget
	set    *template.Template
	// pos is the place of the include that is being written out.
	pos diag.Pos
	// decided means that a macro has asked for a variable's value, and unset is the error if it had none.
	decided bool
	unset   error
	// asked, if it is not nil, collects the names of those variables.
	asked map[string]bool
}

var macroFunctionNames = sync.OnceValue(func() map[string]any { return templating.FunctionNames((&expander{}).functions()) })

func (e *expander) functions() template.FuncMap {
	named := func(kind pieceKind) any {
		return func(name string) placeholder { return placeholder{piece{kind: kind, text: name}} }
	}
	functions := template.FuncMap{
		"include": e.include, "value": e.value, "literal": literal, "raw": raw,
		"var": named(varPiece), "table": named(tablePiece), "schema": named(schemaPiece), "ident": named(identPiece),
	}
	for name, kind := range plainActions {
		functions[name] = func() placeholder { return placeholder{piece{kind: kind, text: name}} }
	}
	return functions
}

// compile is compileSQL with the macros written out.
func (p *Project) compile(sql SQL) ([]piece, error) { return (&expander{Project: p}).compile(sql) }

func (e *expander) compile(sql SQL) ([]piece, error) {
	written, err := compileSQL(sql)
	if err != nil || !slices.ContainsFunc(written, piece.isInclude) {
		return written, err
	}
	e.set = e.budget.NewSet(e.functions())
	var pieces []piece
	size := 0
	for _, part := range written {
		if !part.isInclude() {
			pieces = append(pieces, part)
			continue
		}
		text, err := e.call(part)
		size += len(text)
		if err == nil && size > maxRenderedBytes {
			err = tooMuchSQL(part.pos)
		}
		if err == nil {
			pieces, err = appendPlaceholders(pieces, text, part.pos)
		}
		if err != nil {
			return nil, err
		}
	}
	return pieces, settleActions(pieces)
}

// call renders an action that includes a macro. A mistake gets the action's place, and names the one in the macro.
func (e *expander) call(action piece) (string, error) {
	e.pos = action.pos
	tree, err := parseMacro(action.text, e.pos)
	if err == nil {
		t, _ := e.set.AddParseTree("", tree) // never fails
		var text string
		if text, err = e.budget.Execute(t, nil, noVocabulary); err == nil {
			return text, nil
		}
	}
	mistake, ok := errors.AsType[*diag.Error](err)
	if !ok {
		return "", diag.Invalidf(e.pos, "%w", err)
	}
	moved := *mistake
	moved.Pos = e.pos
	if mistake.Pos.File != e.pos.File {
		moved.Err = fmt.Errorf("in the macro at %s: %w", mistake.Pos, mistake.Err)
	}
	return "", &moved
}

func noVocabulary() templating.Vocabulary { return templating.Vocabulary{} }

func (e *expander) include(name string, arguments ...any) (string, error) {
	m := e.macros[name]
	switch {
	case m == nil && len(e.macros) == 0:
		return "", diag.Unknown(e.pos, "macro", name, nil).WithHint("define it in a file macros/NAME.sql, after a line `-- fragment: %s`", name)
	case m == nil:
		return "", diag.Unknown(e.pos, "macro", name, sortedKeys(e.macros))
	case m.tree == nil:
		return "", diag.Invalidf(e.pos, "%w", errBrokenMacro)
	case len(arguments) > 1:
		return "", diag.Invalidf(e.pos, "a macro takes one argument").WithHint(`pass several as (list "a" "b") or (dict "name" "a")`)
	}
	var argument any = noArgument{}
	if len(arguments) == 1 {
		argument = arguments[0]
	}
	t, _ := e.set.AddParseTree(name, m.tree) // never fails
	text, err := e.budget.Execute(t, argument, noVocabulary)
	switch {
	case err != nil:
	case strings.Contains(text, noArgument{}.String()):
		err = diag.Invalidf(e.pos, "macro %s needs an argument", name).WithHint(`write {{ include %q "ARGUMENT" }}`, name)
	case endsInComment(text):
		text += "\n"
	}
	return text, err
}

// noArgument is the dot of a macro that is given none. It is an empty map, so that a condition takes it for false.
type noArgument map[string]any

func (noArgument) String() string { return slot + "no argument" + slot }

// endsInComment reports whether text may end in a comment that would swallow what follows it on the line.
func endsInComment(text string) bool {
	if !strings.Contains(text, "--") {
		return false
	}
	end := 0
	for token := range sqltext.All(text) {
		end = token.End
	}
	return strings.Contains(text[end:], "--")
}

// value gives a variable as a macro can compare it and loop over it.
func (e *expander) value(name string) (any, error) {
	e.decided = true
	if e.asked != nil {
		e.asked[name] = true
	}
	if _, e.unset = e.variable(name, e.pos, func(Value) string { return "" }); e.unset != nil && e.Vars[name].Kind != List {
		return nil, e.unset
	}
	e.unset = nil
	if e.Vars[name].secret != "" {
		return nil, fmt.Errorf("variable %q is secret, so a macro cannot read its value; write it into the SQL with `var`", name)
	}
	return e.Vars[name].plain(), nil
}

// decimal is a number that keeps its digits.
type decimal string

func (v Value) plain() any {
	switch v.Kind {
	case Null:
		return nil
	case Bool:
		return v.Text == "true"
	case Number:
		if n, err := strconv.Atoi(v.Text); err == nil {
			return n
		}
		return decimal(v.Text)
	case List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.plain()
		}
		return items
	default:
		return v.Text
	}
}

func literal(value any) (placeholder, error) {
	part := piece{kind: literalPiece, text: fmt.Sprint(value)}
	switch value := value.(type) {
	case placeholder:
		return value, nil
	case nil:
	case bool:
		part.valueKind = Bool
	case int, int64, float64, decimal:
		part.valueKind = Number
	case string:
		part.valueKind = String
		if strings.Contains(value, slot) {
			return placeholder{}, errors.New("`literal` takes plain text, without the result of `var`, `now` or the like; join the two in the SQL with ||")
		}
	default:
		return placeholder{}, errors.New("literal takes one text, number or boolean")
	}
	return placeholder{part}, nil
}

func raw(variable placeholder) (placeholder, error) {
	if variable.kind != varPiece {
		return variable, errors.New("`raw` can only be applied to the result of `var`")
	}
	variable.kind = rawPiece
	return variable, nil
}

// appendPlaceholders cuts a macro's text at its placeholders.
func appendPlaceholders(pieces []piece, text string, pos diag.Pos) ([]piece, error) {
	for i, part := range strings.Split(text, slot) {
		found := piece{text: part, pos: pos, included: true}
		if i%2 == 1 {
			if _, err := fmt.Sscanf(part, "%d %d %x", &found.kind, &found.valueKind, &found.text); err != nil {
				return nil, diag.Invalidf(pos, "a macro has changed the result of an action such as `var` or `now`, which kmrun fills in later").
					WithHint("write the result into the SQL without passing it through a text function")
			}
			found.text = strings.TrimSuffix(found.text, " ")
		}
		pieces = append(pieces, found)
	}
	return pieces, nil
}
