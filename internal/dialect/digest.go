package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// digester is a flavor that can compute digests. They are a stored format, which docs/vault.md defines, so neither a
// spelling nor the way in which spellings are joined may ever change.
type digester interface {
	// neutral spells a value as every database does, and NULL as NULL. It is not ok for a type with no such spelling.
	neutral(expr string, t Type) (sql string, ok bool)
	// sha256 hashes a text's UTF-8 bytes, to lower-case hexadecimal digits.
	sha256(text string) string
}

const (
	// largestWholeFloat is 2^53, up to which a double holds every integer.
	largestWholeFloat = "9007199254740992"
	// joinedAtOnce keeps a wide row's expression shallow enough for every parser.
	joinedAtOnce = 40
)

func (d database) digester() (digester, error) {
	if h, ok := d.flavor.(digester); ok {
		return h, nil
	}
	return nil, fmt.Errorf("kmrun cannot compute a digest on %s", d.Name())
}

func (d database) Digest(exprs []string, columns []Column) (string, error) {
	h, err := d.digester()
	if err != nil {
		return "", err
	}
	fields := make([]string, len(exprs))
	for i, c := range columns {
		value, ok := h.neutral(exprs[i], c.Type)
		if !ok {
			return "", fmt.Errorf("column %s is %s, which databases write as text in different ways; give it `type: text`", c.Name, c.Type)
		}
		fields[i] = fmt.Sprintf("CASE WHEN %s IS NULL THEN '!0;' ELSE %s END", operand(exprs[i]), digestField(value, c.Type))
	}
	return hashFields(h, fields, columns), nil
}

func (d database) DigestByName(exprs []string, columns []Column) (string, error) {
	h, err := d.digester()
	if err != nil {
		return "", err
	}
	type named struct{ name, sql string }
	pairs := make([]named, len(exprs))
	for i, c := range columns {
		value, ok := h.neutral(exprs[i], c.Type)
		if !ok {
			value = d.canonical(exprs[i], c.Type)
		}
		name := strings.ToLower(c.Name)
		label := d.Literal(strings.NewReplacer("!", "!!", ";", "!;").Replace(name) + ";")
		pairs[i] = named{name, fmt.Sprintf("CASE WHEN %s IS NULL THEN '' ELSE %s || %s END", operand(exprs[i]), label, digestField(value, c.Type))}
	}
	slices.SortStableFunc(pairs, func(a, b named) int { return strings.Compare(a.name, b.name) })
	fields := make([]string, len(pairs))
	for i, pair := range pairs {
		fields[i] = pair.sql
	}
	return hashFields(h, fields, columns), nil
}

// digestField ends a value with a semicolon. An exclamation mark escapes both.
func digestField(value string, t Type) string {
	if t.isNumber() || t.hasDate() || t.Kind == Boolean || t.Kind == UUID || t.Kind == Binary {
		return value + " || ';'"
	}
	return fmt.Sprintf("replace(replace(%s, '!', '!!'), ';', '!;') || ';'", value)
}

func concatenate(texts []string) string {
	for len(texts) > joinedAtOnce {
		var groups []string
		for group := range slices.Chunk(texts, joinedAtOnce) {
			groups = append(groups, "("+strings.Join(group, " || ")+")")
		}
		texts = groups
	}
	if len(texts) == 0 {
		return "''"
	}
	return strings.Join(texts, " || ")
}

// commonNeutral holds the spellings that PostgreSQL and DuckDB reach by the same SQL. Bits gives a double's bytes in
// hexadecimal.
func commonNeutral(f flavor, expr string, t Type, bits func(double string) string) (string, bool) {
	expr = operand(expr)
	switch t.Kind {
	case Boolean:
		return fmt.Sprintf("CASE WHEN %[1]s THEN '1' WHEN NOT %[1]s THEN '0' END", expr), true
	case Float:
		x := cast(f, expr, double)
		return fmt.Sprintf("CASE WHEN %[1]s = %[2]s THEN 'NaN' WHEN %[1]s = floor(%[1]s) AND abs(%[1]s) <= %[3]s THEN %[4]s ELSE '0x' || %[5]s END",
			x, cast(f, "'NaN'", double), largestWholeFloat, cast(f, cast(f, x, bigint), text), bits(x)), true
	case Timestamp, TimestampTZ:
		if t.Kind == TimestampTZ {
			expr += " AT TIME ZONE 'UTC'"
		}
		return fmt.Sprintf("regexp_replace(%s, ' 00:00:00$', '')", cast(f, expr, text)), true
	case Interval:
		part := func(unit string) string { return cast(f, "extract("+unit+" FROM "+expr+")", bigint) }
		return fmt.Sprintf("%s || 'm' || %s || 'd' || %s || 'us'", cast(f, part("year")+" * 12 + "+part("month"), text), cast(f, part("day"), text),
			cast(f, "("+part("hour")+" * 60 + "+part("minute")+") * 60000000 + "+part("microseconds"), text)), true
	case Array, Native:
		return "", false
	default:
		return cast(f, expr, text), true
	}
}

func (p postgres) neutral(expr string, t Type) (string, bool) {
	hex := func(bytes string) string { return "encode(" + bytes + ", 'hex')" }
	switch t.Kind {
	case Decimal:
		return p.canonical(expr, t), true
	case Binary:
		return hex(expr), true
	case Interval: // an infinite one has no parts
		parts, _ := commonNeutral(p, expr, t, nil)
		return fmt.Sprintf("CASE WHEN isfinite(%s) THEN %s ELSE %s END", expr, parts, cast(p, expr, text)), true
	default:
		return commonNeutral(p, expr, t, func(x string) string { return hex("float8send(" + x + ")") })
	}
}

func (postgres) sha256(text string) string {
	return "encode(sha256(convert_to(" + text + ", 'UTF8')), 'hex')"
}

func (d duckdb) neutral(expr string, t Type) (string, bool) {
	hex := func(bytes string) string { return "lower(hex(" + bytes + "))" }
	switch {
	case t.Kind == Decimal && t.Scale > 0:
		digits := cast(d, expr, text)
		if t.Scale == t.Precision { // such a type prints no zero before the point
			digits = "regexp_replace(" + digits + `, '^(-?)[.]', '\10.')`
		}
		return "rtrim(rtrim(" + digits + ", '0'), '.')", true
	case t.Kind == Binary:
		return hex(expr), true
	}
	return commonNeutral(d, expr, t, func(x string) string { return hex("CAST(CAST(" + x + " AS BIT) AS BLOB)") })
}

func (duckdb) sha256(text string) string { return "sha256(" + text + ")" }
