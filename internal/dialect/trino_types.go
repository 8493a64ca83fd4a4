package dialect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kmrun/kmrun/internal/sqltext"
)

// Trino computes with more types than Iceberg stores. A portable type is spelled as the Iceberg type that holds it, so
// that any cast can be stored, and keeps its own limits for Convert to check. A result of one of Trino's other types
// has a Spelling.

func (t trino) scalar(s spelling) (Type, error) {
	switch s.name {
	case "tinyint":
		return smallint, nil
	case "jsonb":
		return text, nil
	case "row", "map":
		return Type{Kind: Native}.spelled(trinoName, s.String()), nil
	}
	parsed, err := standardType(trinoName, s)
	if err != nil {
		return parsed, err
	}
	held, whole := t.hold(parsed)
	switch {
	case parsed.Kind == Native:
		return parsed, errors.New("an Iceberg table cannot have this type")
	case whole || parsed.unbounded():
		return held, nil
	case parsed.Kind == Decimal:
		return parsed, fmt.Errorf("a decimal has at most %d digits", trinoMaxPrecision)
	}
	return parsed, errors.New("an Iceberg table keeps at most 6 digits after the second")
}

// ParseType also reads array(TYPE).
func (d trinoDatabase) ParseType(source string) (Type, error) {
	if inner, isArray := trinoElement(source); isArray {
		elem, err := d.ParseType(inner)
		return arrayOf(elem), err
	}
	return d.database.ParseType(source)
}

func trinoElement(source string) (inner string, isArray bool) {
	tokens := sqltext.Tokens(source)
	last := len(tokens) - 1
	if last < 3 || last > 8*maxTypeNesting || !tokens[0].Is("array") || !tokens[1].Is("(") || !tokens[last].Is(")") {
		return "", false
	}
	return source[tokens[1].End:tokens[last].Start], true
}

// TrinoResultType reads a type as a Trino server names it, in a catalog or a result.
func TrinoResultType(source string) Type {
	if inner, isArray := trinoElement(source); isArray {
		return arrayOf(TrinoResultType(inner))
	}
	source = strings.ToLower(source)
	native := Type{Kind: Native}.spelled(trinoName, source)
	if isTrinoContainer(native) {
		return native
	}
	s, err := parseSpelling(source, nil)
	if err != nil {
		return native
	}
	t, err := standardType(trinoName, s)
	switch {
	case s.name == "tinyint":
		return smallint.spelled(trinoName, source)
	case source == "varchar(0)":
		return text
	case err != nil || t.Kind == Native:
		return native
	case t.hasClock():
		return trinoClock(t.Kind, t.Scale)
	case t == smallint || t.Kind == JSON || s.name == "char":
		return t.spelled(trinoName, source)
	}
	return t
}

func trinoClock(kind Kind, scale int) Type {
	t := Type{Kind: kind, Scale: scale}
	if scale > microseconds {
		return t.spelled(trinoName, trinoExactName(t))
	}
	return t
}

// trinoExactName spells a time or a timestamp with its own precision.
func trinoExactName(t Type) string {
	return fmt.Sprintf(map[Kind]string{Time: "time(%d)", Timestamp: "timestamp(%d)", TimestampTZ: "timestamp(%d) with time zone"}[t.Kind], t.Scale)
}

func isTrinoContainer(t Type) bool {
	return t.Kind == Native && (baseName(t) == "row" || baseName(t) == "map")
}

func (trino) array(elem Type, _ string) (Type, error) { return arrayOf(elem), nil }

func (t trino) spell(of Type) string {
	of = t.stored(of)
	switch {
	case of.hasClock():
		return trinoExactName(of)
	case of.Kind == Text:
		return "varchar"
	case of.Kind == Binary:
		return "varbinary"
	}
	return of.String()
}

// stored is the type that an Iceberg table gives back for a column that was made for values of another.
func (t trino) stored(of Type) Type {
	switch {
	case of.Kind == Array:
		return arrayOf(t.stored(*of.Elem))
	case isTrinoContainer(of):
		return of
	case of.Kind == Native:
		return text
	}
	of, _ = t.hold(of.portable())
	of.Length = 0
	switch {
	case of.hasClock():
		of.Scale = microseconds
	case of == smallint:
		return integer
	}
	return of
}

func (trino) hold(t Type) (Type, bool) {
	switch {
	case t.Kind == Decimal:
		return holdDecimal(t, trinoMaxPrecision)
	case t.hasClock():
		return holdClock(t)
	case t.Kind == JSON || t.Kind == Interval:
		return text, true
	}
	return t, true
}

func (trino) builtIn(t Type) bool { return isTrinoContainer(t) }

func (trino) export(t Type) (Type, bool, error) {
	switch {
	case isTrinoContainer(t):
		return Type{}, false, fmt.Errorf("kmrun cannot transfer the type %s out of Trino; select its parts, or cast it to json", t)
	case t.Kind == Native:
		return text, true, nil
	}
	return t.portable(), true, nil
}
