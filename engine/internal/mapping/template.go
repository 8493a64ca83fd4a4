package mapping

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

const templateHint = `write {{ var "x" }}, {{ var "x" | raw }}, {{ now }}, {{ run_id }}, {{ table "schema.name" }}, {{ schema "name" }} or {{ include "macro" "argument" }}, and {{ "{{" }} for the braces themselves`

var (
	// plainActions are the functions that take no argument.
	plainActions      = map[string]pieceKind{"now": nowPiece, "run_id": runIDPiece, "period_start": periodPiece, "period_end": periodPiece}
	templateFunctions = append([]string{"var", "raw", "table", "schema", "include"}, sortedKeys(plainActions)...)
	templatePlace     = regexp.MustCompile(`^template: sql:(\d+): `)
	dbtCall           = regexp.MustCompile(`\{\{-?\s*(ref|source|config)\s*\(`)
)

type pieceKind int

const (
	textPiece pieceKind = iota
	varPiece
	rawPiece
	nowPiece
	tablePiece
	schemaPiece
	periodPiece
	runIDPiece
	// The text of an includePiece is its whole action. Only a macro gives the kinds after it.
	includePiece
	literalPiece
	identPiece
)

// piece is plain text or one action. The text of an action is the name of its variable, table or schema.
type piece struct {
	kind pieceKind
	text string
	// quoted marks plain text that was written as {{ "text" }}, in which no name follows the context.
	quoted bool
	// valueKind is a literal's.
	valueKind ValueKind
	// pos is where it starts or, if it is included, where its macro is.
	pos      diag.Pos
	included bool
}

func (p piece) isInclude() bool { return p.kind == includePiece }

// place gives the position in the file of a byte of the text. That is exact only for SQL whose position has no column, whose
// lines are the lines of its file.
func (sql SQL) place(offset int) diag.Pos { return below(sql.Pos, sql.Text[:offset]) }

// below is the place of what follows some text.
func below(pos diag.Pos, text string) diag.Pos {
	if pos.Col == 0 && pos.Line > 0 {
		pos.Line += strings.Count(text, "\n")
	}
	return pos
}

// compile splits a template into pieces. It takes only a few functions and no control structure, which is left
// to macros.
func compile(sql SQL) ([]piece, error) {
	if !strings.Contains(sql.Text, "{{") {
		return []piece{{text: sql.Text, pos: sql.Pos}}, nil
	}
	tree := parse.New("sql")
	tree.Mode = parse.SkipFuncCheck
	trees := map[string]*parse.Tree{}
	if _, err := tree.Parse(sql.Text, "", "", trees); err != nil {
		return nil, syntaxError(sql, err)
	}
	if len(trees) != 1 || trees["sql"] != tree {
		return nil, badTemplate(sql.Pos, "a mapping's SQL cannot define a template")
	}
	var pieces []piece
	pos, counted := sql.Pos, 0
	for _, node := range tree.Root.Nodes {
		pos, counted = below(pos, sql.Text[counted:node.Position()]), int(node.Position())
		var part piece
		var err error
		switch node := node.(type) {
		case *parse.TextNode:
			part.text = string(node.Text)
		case *parse.ActionNode:
			if includes(node) {
				part = piece{kind: includePiece, text: node.String()}
			} else {
				part, err = compileArgument(node.Pipe, pos)
			}
		default:
			err = badTemplate(pos, "if, range, with and template are only for macros and knowledge modules")
		}
		part.pos = pos
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, part)
	}
	return pieces, nil
}

func includes(action *parse.ActionNode) (found bool) {
	visit(action, func(node parse.Node) bool {
		function, ok := node.(*parse.IdentifierNode)
		found = found || ok && function.Ident == "include"
		return !found
	})
	return found
}

func syntaxError(sql SQL, err error) error {
	if call := dbtCall.FindStringSubmatchIndex(sql.Text); call != nil {
		return diag.Invalidf(sql.place(call[0]), "%s is a dbt function, which kmrun does not need", sql.Text[call[2]:call[3]]).
			WithHint("name a table as SCHEMA.NAME, and put settings in a header between a line `/* mapping` and a line `*/`")
	}
	pos := sql.Pos
	if match := templatePlace.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		pos = below(pos, strings.Repeat("\n", line-1))
	}
	return badTemplate(pos, templatePlace.ReplaceAllString(err.Error(), ""))
}

func badTemplate(pos diag.Pos, problem string) error {
	return diag.Invalidf(pos, "invalid template: %s", problem).WithHint("%s", templateHint)
}

func compileArgument(node parse.Node, pos diag.Pos) (piece, error) {
	if text, ok := node.(*parse.StringNode); ok {
		return piece{text: text.Text, quoted: true}, nil
	}
	pipe, ok := node.(*parse.PipeNode)
	if !ok || len(pipe.Decl) > 0 {
		return piece{}, badTemplate(pos, "unexpected "+node.String())
	}
	var piped []piece
	for _, command := range pipe.Cmds {
		result, err := compileCommand(command, piped, pos)
		if err != nil {
			return piece{}, err
		}
		piped = []piece{result}
	}
	return piped[0], nil
}

func compileCommand(command *parse.CommandNode, piped []piece, pos diag.Pos) (piece, error) {
	function, ok := command.Args[0].(*parse.IdentifierNode)
	switch {
	case !ok && len(command.Args)+len(piped) == 1:
		return compileArgument(command.Args[0], pos)
	case !ok:
		return piece{}, badTemplate(pos, "unexpected "+command.String())
	case !slices.Contains(templateFunctions, function.Ident):
		return piece{}, diag.Unknown(pos, "template function", function.Ident, templateFunctions)
	}
	var args []piece
	for _, node := range command.Args[1:] {
		arg, err := compileArgument(node, pos)
		if err != nil {
			return piece{}, err
		}
		args = append(args, arg)
	}
	args = append(args, piped...)
	takes := func(kind pieceKind) bool { return len(args) == 1 && args[0].kind == kind }
	switch name := function.Ident; {
	case plainActions[name] != textPiece && len(args) == 0:
		return piece{kind: plainActions[name], text: name}, nil
	case name == "var" && takes(textPiece):
		return piece{kind: varPiece, text: args[0].text}, nil
	case name == "raw" && takes(varPiece):
		return piece{kind: rawPiece, text: args[0].text}, nil
	case name == "table" && takes(textPiece):
		return piece{kind: tablePiece, text: args[0].text}, nil
	case name == "schema" && takes(textPiece):
		return piece{kind: schemaPiece, text: args[0].text}, nil
	}
	return piece{}, badTemplate(pos, "wrong arguments for "+function.Ident)
}

// compileSQL compiles a template that yields SQL.
func compileSQL(sql SQL) ([]piece, error) {
	pieces, err := compile(sql)
	if err != nil || len(pieces) < 2 {
		return pieces, err
	}
	return pieces, settleActions(pieces)
}

// settleActions drops the actions inside comments. It refuses a literal inside quotes, since that is a value only among
// the SQL's own tokens.
func settleActions(pieces []piece) error {
	text, offsets := skeleton(pieces)
	tokens := sqltext.Tokens(text)
	for i, action := range pieces {
		for len(tokens) > 0 && tokens[0].End <= offsets[i] {
			tokens = tokens[1:]
		}
		switch {
		case action.kind == textPiece:
		case len(tokens) == 0 || tokens[0].Start > offsets[i]:
			pieces[i] = piece{pos: action.pos}
		case tokens[0].Kind == sqltext.Symbol || strings.HasPrefix(tokens[0].Text, "$"):
		case action.kind == varPiece:
			return diag.Invalidf(action.pos, "variable %q is inside quotes", action.text).
				WithHint("var adds the quotes itself; join it to other text with ||")
		case action.kind == runIDPiece || action.kind == literalPiece:
			return diag.Invalidf(action.pos, "a literal is inside quotes").
				WithHint("run_id and literal add the quotes themselves; join them to other text with ||")
		}
	}
	return nil
}

// skeleton is a template's text with a ? for each action, and the offset of each piece in it.
func skeleton(pieces []piece) (string, []int) {
	var text strings.Builder
	offsets := make([]int, len(pieces))
	for i, part := range pieces {
		offsets[i] = text.Len()
		if part.kind == textPiece {
			text.WriteString(part.text)
		} else {
			text.WriteByte('?')
		}
	}
	return text.String(), offsets
}

// Actions says which actions a piece of SQL has. The ends of a period count as variables. Raw means that a variable or a
// macro may bring any SQL into it, and Now that it has the run's clock or its ID.
type Actions struct{ Variables, Raw, Now bool }

// outline is what can be told about a template without a database.
type outline struct {
	Actions
	// text has the macros written out, and a ? for each other action.
	text string
}

func outlineOf(pieces []piece) *outline {
	o := &outline{}
	o.text, _ = skeleton(pieces)
	for _, part := range pieces {
		o.Raw = o.Raw || part.kind == rawPiece || part.included || part.isInclude()
		o.Variables = o.Variables || part.kind == varPiece || part.kind == rawPiece || part.kind == periodPiece || part.isInclude()
		o.Now = o.Now || part.kind == nowPiece || part.kind == runIDPiece
	}
	return o
}

// outline is empty for a template with mistakes, which rendering it reports.
func (sql SQL) outline() *outline {
	if sql.expanded != nil {
		return sql.expanded
	}
	pieces, _ := compileSQL(sql)
	return outlineOf(pieces)
}

// Actions covers those of the macros that the SQL includes.
func (sql SQL) Actions() Actions { return sql.outline().Actions }

// Expanded is the SQL's text. If it includes macros they are written out, with a ? for each other action.
func (sql SQL) Expanded() string {
	if sql.expanded != nil {
		return sql.expanded.text
	}
	return sql.Text
}

// IsStamp reports whether the SQL is only the run's clock or its ID.
func (sql SQL) IsStamp() bool {
	o := sql.outline()
	return o.Now && strings.TrimSpace(o.text) == "?"
}
