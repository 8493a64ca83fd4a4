package dialect

import (
	"errors"
	"fmt"
	"strings"
)

const (
	postgresName = "postgres"
	citext       = "citext"
	jsonb        = "jsonb"
	// postgresMaxLength is the greatest n of varchar(n).
	postgresMaxLength = 10 << 20
)

type postgres struct{}

func (postgres) Features() Features {
	return Features{
		Name: postgresName, Writable: true, Transactions: true, Snapshots: true, TransactionalDDL: true, Indexes: true, Statistics: true,
		DropsSeveral: true,
		Partitions:   true, MaterializedViews: true, FixedViews: true, Grants: true,
		WorkTable: "UNLOGGED TABLE", RowID: "ctid", RowValues: true, MaxName: 63,
	}
}

func (postgres) Ident(name string) string { return quoteName(`"`, name) }

var postgresEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\000`)

// Literal uses the escape syntax for a backslash, since only that ignores standard_conforming_strings. PostgreSQL's
// text cannot hold a NUL byte, and the server refuses its escape.
func (postgres) Literal(text string) string {
	if !strings.Contains(text, `\`) && !strings.Contains(text, "\x00") {
		return quote("'", text)
	}
	return "E'" + postgresEscapes.Replace(text) + "'"
}

func (p postgres) typed(literal string, t Type) string { return cast(p, literal, t) }

func (p postgres) Text(expr string, t Type) string {
	switch {
	case t.Kind == Binary:
		return fmt.Sprintf("(%s || encode(%s, 'hex'))", p.Literal(`\x`), expr)
	case t.Spelling == "inet": // the cast would add a netmask that the value was not written with
		return fmt.Sprintf("abbrev(%s)", cast(p, expr, t))
	}
	return cast(p, expr, text)
}

var (
	// postgresOrdered are the built-in Native types whose = means the same value.
	postgresOrdered = wordSet(`"char" name oid money inet cidr macaddr macaddr8 bit varbit timetz pg_lsn tid xid8
		tsvector tsquery int4range int8range numrange daterange tsrange tstzrange int4multirange int8multirange
		nummultirange datemultirange tsmultirange tstzmultirange`)
	// postgresUnordered are the others: they have no =, or one that compares areas.
	postgresUnordered = wordSet("xml jsonpath point line lseg box path polygon circle xid cid pg_snapshot")
)

func (p postgres) Comparable(expr string, t Type) string {
	if p.comparesExactly(t) {
		return expr
	}
	return cast(p, expr, text)
}

func (p postgres) comparesExactly(t Type) bool {
	switch t.Kind {
	case Array:
		return p.comparesExactly(*t.Elem)
	case JSON:
		return t.Spelling == jsonb
	case Interval: // = takes a month for 30 days
		return false
	case Native:
		return postgresOrdered[baseName(t)]
	default:
		return t.Spelling != citext
	}
}

func (postgres) distinct(a, b string) string { return isDistinctFrom(a, b) }

func (p postgres) canonical(expr string, t Type) string {
	switch t.Kind {
	case Decimal:
		expr = "trim_scale(" + expr + ")"
	case Float: // adding zero drops the sign of -0
		expr = operand(expr) + " + 0"
	case TimestampTZ:
		expr = operand(expr) + " AT TIME ZONE 'UTC'"
	default:
	}
	return p.Text(expr, t)
}

func (postgres) scalar(s spelling) (Type, error) {
	own := func(kind Kind, name string) (Type, error) {
		t, err := nativeType(postgresName, spelling{name: "type", args: s.args})
		t.Kind, t.Spelling = kind, spelling{name: name, args: s.args}.String()
		return t, err
	}
	switch name := strings.TrimPrefix(s.name, "pg_catalog."); {
	case name == jsonb:
		return own(JSON, jsonb)
	case name == citext || name == "bpchar" && len(s.args) == 0:
		return own(Text, name)
	case name == "char" || name == "character" || name == "bpchar":
		length, err := s.number(0, 1, 1, postgresMaxLength)
		return Type{Kind: Text, Length: length}.spelled(postgresName, fmt.Sprintf("character(%d)", length)), err
	case name == "time with time zone":
		return own(Native, "timetz")
	case name == "bit varying":
		return own(Native, "varbit")
	case strings.HasPrefix(name, "interval ") || name == "interval" && len(s.args) > 0:
		return own(Interval, name)
	default:
		s.name = name
	}
	t, err := standardType(postgresName, s)
	if t.hasClock() && t.Scale > microseconds {
		return t, errors.New("PostgreSQL keeps at most 6 digits after the second")
	}
	return t, err
}

// array ignores sizes and further dimensions, as the server does.
func (postgres) array(elem Type, _ string) (Type, error) {
	if elem.Kind == Array {
		return elem, nil
	}
	return arrayOf(elem), nil
}

func (postgres) spell(t Type) string {
	switch {
	case t.Kind == Decimal:
		return "numeric" + t.modifier()
	case t.Kind == Binary:
		return "bytea"
	case t == double:
		return "double precision"
	}
	return t.String()
}

func (postgres) hold(t Type) (Type, bool) {
	switch {
	case t.hasClock():
		return holdClock(t)
	case t.Precision > maxPrecision:
		return decimal(0, 0), true
	case t.Length > postgresMaxLength:
		return text, true
	}
	return t, true
}

func (postgres) builtIn(t Type) bool {
	if t.Kind == Native {
		return postgresOrdered[baseName(t)] || postgresUnordered[baseName(t)]
	}
	return t.Kind != Array && t.Spelling != citext
}

// export relies on every PostgreSQL type having a text form from which the value can be read back.
func (postgres) export(t Type) (Type, bool, error) {
	if t.Kind == Native {
		return text, true, nil
	}
	return t.portable(), true, nil
}
