package translate

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/repository"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// maxSQLBytes bounds one expression. Expressions that use each other twice would otherwise double at each step.
const maxSQLBytes = 64 << 10

var (
	variableUse = regexp.MustCompile(`[#:]([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)?)`)
	scriptTag   = regexp.MustCompile(`(?s)<%.*?%>|<\?.*?\?>|<\$.*?\$>|<@.*?@>`)
	objectName  = regexp.MustCompile(`^<[%?]=\s*(?:odi|snp)Ref\.getObjectName\(\s*((?:"[^"]*"\s*,?\s*)+)\)\s*;?\s*[%?]>$`)
	colour      = regexp.MustCompile(`^([0-9A-F]{3}){1,2}$`)
	javaString  = regexp.MustCompile(`"([^"]*)"`)
	// A placeholder stands for finished text while the rest is rewritten. To the tokenizer it is one word.
	placeholder = regexp.MustCompile("\uE000([0-9]+)\uE001")
)

// place is where a piece of SQL stands.
type place struct {
	// what starts a sentence about it, as in "The column NAME".
	what string
	// values gives the attributes that it can read.
	values values
	// connection is where it runs, if not on the target's.
	connection string
	// script means statements, and no expression.
	script bool
	// becomes is the type that kmrun converts its result to.
	becomes string
}

// rewriter translates one piece of SQL.
type rewriter struct {
	*flow
	place
	original repository.Expr
	finished []string
}

// sql translates an expression or a script into a template. What it cannot translate becomes a todo.
func (f *flow) sql(e repository.Expr, at place) string {
	if e.Unreadable != "" {
		f.todof("%s %s.", at.what, e.Unreadable)
		return untranslated
	}
	w := &rewriter{flow: f, place: at, original: e}
	if len(e.Text) > maxSQLBytes || strings.Contains(e.Text, "\uE000") {
		return w.refuse("is longer than 64 KiB, or holds a character for private use")
	}
	text := w.variables(scriptTag.ReplaceAllStringFunc(w.attributes(e), w.tag))
	tokens := sqltext.Tokens(text)
	if len(tokens) == 0 || !at.script && !selfContained(tokens) {
		return w.refuse("is not one SQL expression")
	}
	// A comment at the end would swallow whatever follows the expression.
	text = w.portable(text[tokens[0].Start:tokens[len(tokens)-1].End])
	size := len(text)
	text = placeholder.ReplaceAllStringFunc(literally(text), func(mark string) string {
		n, _ := strconv.Atoi(placeholder.FindStringSubmatch(mark)[1])
		size += len(w.finished[n])
		if size > maxSQLBytes {
			return ""
		}
		return w.finished[n]
	})
	if size > maxSQLBytes {
		return w.refuse("is longer than 64 KiB once the expressions that it uses are written out")
	}
	return text
}

func (w *rewriter) refuse(reason string) string {
	w.todof("%s %s. In ODI it is: %s", w.what, reason, quoted(w.original))
	return untranslated
}

func (w *rewriter) finish(text string) string {
	w.finished = append(w.finished, text)
	return "\uE000" + strconv.Itoa(len(w.finished)-1) + "\uE001"
}

// selfContained reports whether an expression stays inside the parentheses that it is put in.
func selfContained(tokens []sqltext.Token) bool {
	depth := 0
	for _, token := range tokens {
		switch {
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
		}
		if depth < 0 || token.Is(";") {
			return false
		}
	}
	return depth == 0
}

// attributes replaces each attribute's name with its SQL.
func (w *rewriter) attributes(e repository.Expr) string {
	var out strings.Builder
	done := 0
	for _, ref := range e.Refs {
		var sql string
		if value := w.values[ref.Attribute]; value == nil {
			sql = w.refuse("reads " + e.Text[ref.Start:ref.End] + ", which does not flow into it")
		} else if sql = value(); e.Attribute() == nil && !isOperand(sql) {
			sql = "(" + sql + ")"
		}
		out.WriteString(e.Text[done:ref.Start] + w.finish(sql))
		done = ref.End
	}
	return out.String() + e.Text[done:]
}

// isOperand reports whether SQL needs no parentheses inside another expression.
func isOperand(sql string) bool {
	t := sqltext.Tokens(sql)
	if len(t) <= 1 || len(t) == 3 && t[1].Is(".") {
		return true
	}
	open := slices.IndexFunc(t[:2], func(t sqltext.Token) bool { return t.Is("(") })
	return (open == 0 || open == 1 && t[0].Kind == sqltext.Word && !t[0].Is("not")) && repository.ClosingParentheses(t)[open] == len(t)-1
}

// tag translates a call of ODI's substitution API. Only the name of a table has a counterpart.
func (w *rewriter) tag(tag string) string {
	var args []string
	if call := objectName.FindStringSubmatch(tag); call != nil {
		for _, arg := range javaString.FindAllStringSubmatch(call[1], -1) {
			args = append(args, arg[1])
		}
	}
	in, name := w.targetSchema, ""
	switch n := len(args); {
	case n == 1:
		name = args[0]
	case n == 3 && args[2] == "D":
		name = args[1]
	case n == 4 && args[3] == "D", n == 5 && args[3] == "" && args[4] == "D":
		in, name = w.schemas[w.logicalSchema(args[2])], args[1]
	}
	if name == "" || in == nil || !plainTableName.MatchString(name) {
		return w.refuse("calls ODI's substitution API or a script, which kmrun does not run")
	}
	return w.tableAction(in, name)
}

var plainTableName = regexp.MustCompile(`^\pL[\pL\d_$]*$`)

func (w *rewriter) tableAction(in *schema, name string) string {
	if here := cmp.Or(w.place.connection, w.flow.connection); here != "" && in.connection != here {
		return w.refuse("names " + name + " on the connection " + in.connection + ", and runs on another one. Join that table instead")
	}
	w.mention(in, name)
	return w.finish("{{ table " + strconv.Quote(in.table(folded(name))) + " }}")
}

// mention records a table that a query reads. kmrun will run the mapping after those that write it.
func (w *rewriter) mention(in *schema, table string) {
	if !w.script {
		w.mentioned = append(w.mentioned, in.identities(table)[0])
	}
}

// variables replaces #NAME and :NAME. ODI replaces the first as text, even inside quotes, and binds the second.
func (w *rewriter) variables(text string) string {
	var out strings.Builder
	done, code := 0, 0 // code is where the SQL since the last string or comment starts
	flush := func(end int) {
		out.WriteString(text[done:code] + replaceVariables(text[code:end], w.variableInCode))
		done, code = end, end
	}
	last := 0
	for token := range sqltext.All(text) {
		if strings.TrimSpace(text[last:token.Start]) != "" {
			flush(last)
			code = token.Start
		}
		last = token.End
		if token.Kind == sqltext.String || token.Kind == sqltext.Quoted {
			flush(token.Start)
			out.WriteString(w.variablesInQuotes(text[token.Start:token.End]))
			done, code = token.End, token.End
		}
	}
	flush(last)
	return out.String()
}

// replaceVariables offers each use of a variable to replace, which gives its replacement and how much of the name that stands for.
func replaceVariables(text string, replace func(mark byte, written string) (string, int)) string {
	var out strings.Builder
	done := 0
	for _, match := range variableUse.FindAllStringSubmatchIndex(text, -1) {
		if start := match[0]; text[start] == ':' && start > 0 && text[start-1] == ':' {
			continue
		}
		if replacement, length := replace(text[match[0]], text[match[2]:match[3]]); length > 0 {
			out.WriteString(text[done:match[0]] + replacement)
			done = match[2] + length
		}
	}
	return out.String() + text[done:]
}

// longestVariable finds the variable that PROJECT.NAME, or else its first part, names. The length is 0 if there is none.
func (t *translator) longestVariable(written, project string) (variable, int) {
	first, _, _ := strings.Cut(written, ".")
	for _, name := range []string{written, first} {
		if v, ok := t.variable(name, project); ok {
			return v, len(name)
		}
	}
	return variable{}, 0
}

func (w *rewriter) use(v variable) string {
	if !v.valued {
		w.notef("It needs --var %s=VALUE.", v.name)
	}
	return varAction(v.name)
}

func (w *rewriter) variableInCode(mark byte, written string) (string, int) {
	if name, next := strings.CutSuffix(written[strings.Index(written, ".")+1:], "_NEXTVAL"); next {
		return w.sequence(name), len(written)
	}
	v, length := w.longestVariable(written, w.origin.Project)
	if length == 0 && mark == '#' && strings.Contains(written, ".") {
		v, length = w.undeclaredVariable(written, written[strings.Index(written, ".")+1:]), len(written)
	}
	switch {
	case length == 0:
		return "", 0
	case mark == ':':
		w.doubtf(":%s is read as a variable that is bound as a value.", written[:length])
		return w.finish(w.use(v)), length
	}
	return w.finish(strings.TrimSuffix(w.use(v), "}}") + "| raw }}"), length
}

func (w *rewriter) sequence(name string) string {
	for _, s := range w.odi.Sequences {
		if in := w.schemas[w.logicalSchema(s.LschemaName)]; s.SeqName == name && in != nil && plainTableName.MatchString(s.DbSeqName) {
			w.doubtf("The sequence %s is read as the database's sequence %s.", name, s.DbSeqName)
			return w.tableAction(in, s.DbSeqName) + ".NEXTVAL"
		}
	}
	return w.refuse("draws from the sequence " + name + ", which ODI keeps itself or which is not in the export. Use a sequence of the database")
}

// variablesInQuotes turns a string with variables into its parts, so that a value cannot end the string.
func (w *rewriter) variablesInQuotes(literal string) string {
	const cut = "\uE002"
	marked := replaceVariables(literal, func(mark byte, written string) (string, int) {
		if mark != '#' {
			return "", 0
		}
		v, length := w.longestVariable(written, w.origin.Project)
		// The export may lack the variable. Asking for a value is safer than loading its name.
		if whole := literal == "'#"+written+"'"; length == 0 && written == strings.ToUpper(written) && !colour.MatchString(written) && (whole || strings.Contains(written, ".")) {
			v, length = w.undeclaredVariable(written, written[strings.Index(written, ".")+1:]), len(written)
		}
		if length == 0 {
			return "", 0
		}
		return cut + w.finish(w.use(v)) + cut, length
	})
	if marked == literal {
		return literal
	}
	if len(literal) < 2 || literal[0] != '\'' || literal[len(literal)-1] != '\'' || strings.Contains(literal, cut) {
		return w.refuse("has a variable inside a quoted name or an unusual string")
	}
	var parts []string
	for i, part := range strings.Split(marked[1:len(marked)-1], cut) {
		if i%2 == 1 {
			parts = append(parts, part)
		} else if part != "" {
			parts = append(parts, "'"+part+"'")
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, " || ") + ")"
}

// withoutAliases removes the table's alias from the columns in a datastore's condition.
func withoutAliases(e repository.Expr, d *repository.Datastore) repository.Expr {
	var out strings.Builder
	tokens, done := sqltext.Tokens(e.Text), 0
	for i := 0; i+2 < len(tokens); i++ {
		if strings.EqualFold(tokens[i].Text, d.Alias) && tokens[i+1].Is(".") && d.Column(tokens[i+2].Text) != nil {
			out.WriteString(e.Text[done:tokens[i].Start])
			done = tokens[i+2].Start
		}
	}
	return repository.Expr{Text: out.String() + e.Text[done:], Unreadable: e.Unreadable}
}
