package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

var asciiLiteral = regexp.MustCompile(`^'[ -&(-~]*' *$`)

// Fold spells text so that = finds two values equal exactly if the collation does.
func (c *Collation) Fold(d Dialect, expr string) string {
	if !c.Folds() {
		return expr
	}
	folded := translate(d, c.lower(d, translate(d, expr, c.Capitals)), c.Letters)
	if all := slices.Concat(c.Capitals, c.Letters); len(all) > 0 && !slices.ContainsFunc(all, Equivalent.isASCII) {
		folded = unlessASCII(d, expr, c.lower(d, expr), folded)
	}
	switch {
	case !c.Pads:
		return folded
	case d.Features().EmptyIsNull: // a value of nothing but spaces keeps one
		return fmt.Sprintf("coalesce(%s, substr(%s, 1, 1))", Unpadded(folded), expr)
	}
	return Unpadded(folded)
}

// unlessASCII is the SQL full, or where some text is all ASCII the SQL short, which gives the same value. Translating by
// a long table is slow, and most text needs little of it.
func unlessASCII(d Dialect, expr, short, full string) string {
	if asciiLiteral.MatchString(expr) {
		return short
	}
	bytes := map[Dialect]string{Postgres: "octet_length", DuckDB: "strlen"}[d]
	if bytes == "" || short == full {
		return full
	}
	return fmt.Sprintf("CASE WHEN %s(%s) = length(%[2]s) THEN %s ELSE %s END", bytes, expr, short, full)
}

func (e Equivalent) isASCII() bool { return len(e.Letter) == 1 }

// Unpadded removes trailing spaces, and no other blanks.
func Unpadded(expr string) string { return "rtrim(" + expr + ", ' ')" }

func (c *Collation) lower(d Dialect, expr string) string {
	switch {
	case c.Case == "":
		return expr
	case d == Postgres: // lower() knows only the letters of its collation, which may be the database's plain C
		return fmt.Sprintf(`lower(%s COLLATE "%s")`, operand(expr), map[LetterCase]string{IgnoreASCIICase: "C", IgnoreAllCase: "und-x-icu"}[c.Case])
	case c.Case == IgnoreASCIICase:
		return fmt.Sprintf("translate(%s, '%s', '%s')", expr, capitals, strings.ToLower(capitals))
	}
	return "lower(" + expr + ")"
}

// translate replaces letters by their equivalents. The SQL function drops those for which its last argument is too short.
func translate(d Dialect, expr string, letters []Equivalent) string {
	var from, to, dropped strings.Builder
	for _, e := range letters {
		switch utf8.RuneCountInString(e.Equals) {
		case 0:
			dropped.WriteString(e.Letter)
		case 1:
			from.WriteString(e.Letter)
			to.WriteString(e.Equals)
		default:
			expr = fmt.Sprintf("replace(%s, %s, %s)", expr, d.Literal(e.Letter), d.Literal(e.Equals))
		}
	}
	if from.Len()+dropped.Len() == 0 {
		return expr
	}
	return fmt.Sprintf("translate(%s, %s, %s)", expr, d.Literal(from.String()+dropped.String()), d.Literal(to.String()))
}

// Rank spells a value so that < and ORDER BY put it where the collation does.
func (c *Collation) Rank(d Dialect, expr string) string {
	if c == nil {
		return expr
	}
	if c.Labels != nil {
		return c.eachLabel(d, expr, "WHEN %[1]s THEN %[2]d")
	}
	// Each letter becomes the printable character that has its place in the alphabet.
	var places []Equivalent
	place := ' '
	for _, letter := range c.Alphabet {
		places = append(places, Equivalent{string(letter), string(place)})
		place++
		if place == unicode.MaxASCII {
			place = '\u00a1'
		}
	}
	ranked := translate(d, c.Fold(d, expr), places)
	if places != nil && !slices.ContainsFunc(slices.Concat(c.Capitals, c.Letters), Equivalent.isASCII) {
		plain := Collation{Pads: c.Pads, Case: c.Case}
		places = slices.DeleteFunc(places, func(e Equivalent) bool { return !e.isASCII() })
		ranked = unlessASCII(d, expr, translate(d, plain.Fold(d, expr), places), ranked)
	}
	if d == Postgres && c.Spreads {
		return "(" + operand(ranked) + ` COLLATE "C")`
	}
	return ranked
}

func (c *Collation) eachLabel(d Dialect, expr, arm string) string {
	arms := make([]string, len(c.Labels))
	for i, label := range c.Labels {
		arms[i] = fmt.Sprintf(arm, d.Literal(label), i+1)
	}
	return "CASE " + operand(expr) + " " + strings.Join(arms, " ") + " END"
}

// Extreme is a call of min, max, least or greatest that chooses by the collation. Call writes the call for other
// arguments, from which the chosen value can be read back.
func (c *Collation) Extreme(d Dialect, arguments []string, call func(arguments []string) string) string {
	ranked := make([]string, len(arguments))
	for i, argument := range arguments {
		ranked[i] = c.Rank(d, argument)
		if c.Labels != nil {
			continue
		}
		ranked[i] += " || chr(1) || " + operand(argument)
		if d == Postgres {
			ranked[i] = "(" + ranked[i] + `) COLLATE "C"`
		}
		if d.Features().EmptyIsNull { // where || skips a NULL
			ranked[i] = when(ranked[i], operand(argument)+" IS NOT NULL")
		}
	}
	chosen, find := call(ranked), "strpos"
	if c.Labels != nil {
		return c.eachLabel(d, chosen, "WHEN %[2]d THEN %[1]s")
	}
	if d == Oracle {
		find = "instr"
	}
	return fmt.Sprintf("substr(%s, %s(%[1]s, chr(1)) + 1)", chosen, find)
}
