package module

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/sqltext"
)

// tidy drops the blank lines that actions leave and a closing semicolon, and leaves strings alone. Single is false if
// the text is several statements. A procedural block keeps its semicolons.
func tidy(text string) (statement string, single bool) {
	var out strings.Builder
	from, to := -1, 0 // the text that has yet to be copied
	isBlock, closed := strings.Contains(text, ";") && isProcedural(sqltext.Tokens(text)), false
	for token := range sqltext.All(text) {
		if closed {
			return "", false
		}
		closed = !isBlock && token.Kind == sqltext.Symbol && token.Text == ";"
		if closed {
			continue
		}
		if gap := text[to:token.Start]; from < 0 {
			from = token.Start
		} else if len(gap) > 1 && strings.Count(gap, "\n") > 1 {
			out.Grow(len(text) - from)
			out.WriteString(text[from:to])
			writeWithoutBlankLines(&out, gap)
			from = token.Start
		}
		to = token.End
	}
	if out.Len() == 0 {
		return text[max(from, 0):to], true
	}
	out.WriteString(text[from:to])
	return out.String(), true
}

// isProcedural holds for PL/SQL, and for a routine whose body is BEGIN ATOMIC. It only says where a statement ends: the
// text goes to the database unchanged, or is refused as several statements.
func isProcedural(tokens []sqltext.Token) bool {
	begins := func(t sqltext.Token) bool { return t.Is("begin") }
	return sqltext.OpensBlock(tokens) || len(tokens) > 0 && tokens[0].Is("create") && slices.ContainsFunc(tokens, begins)
}

// writeWithoutBlankLines writes what lies between two tokens: the end of a line, whole lines, and the start of another.
func writeWithoutBlankLines(out *strings.Builder, gap string) {
	first := true
	for line := range strings.Lines(gap) {
		text, ends := strings.CutSuffix(line, "\n")
		text = strings.TrimRight(text, " \t\r")
		if !ends {
			out.WriteString(line)
		} else if first || text != "" {
			out.WriteString(text)
			out.WriteByte('\n')
		}
		first = false
	}
}
