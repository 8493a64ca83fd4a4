package dialect

import (
	"fmt"
	"strings"
)

// The dialects.
var (
	// Postgres is PostgreSQL 15 and later.
	Postgres Dialect = database{postgres{}}
	// DuckDB is the embedded database.
	DuckDB Dialect = database{duckdb{}}
	// MySQL is MySQL and MariaDB, which can only be sources.
	MySQL Dialect = database{mysql{}}
)

// database implements Dialect with the rules that all databases share, on top of what one does its own way.
type database struct{ flavor }

// flavor is what a new dialect has to supply. One that can be written to also supplies a caster.
type flavor interface {
	Features() Features
	Ident(name string) string
	Literal(text string) string
	Text(expr string, t Type) string
	Comparable(expr string, t Type) string

	// scalar reads a type's name, leaving its dimensions aside.
	scalar(s spelling) (Type, error)
	// array adds one dimension, whose size may be empty.
	array(elem Type, size string) (Type, error)
	// spell names a portable type.
	spell(t Type) string
	// hold returns the nearest thing that the database has to a portable scalar, and whether it holds all its values.
	hold(t Type) (held Type, whole bool)
	// builtIn reports whether every server of this kind has a type that has a Spelling.
	builtIn(t Type) bool
	// export returns the portable type in which a type that has a Spelling leaves for another server.
	export(t Type) (exported Type, whole bool, err error)

	// typed is Dialect.Typed, given the quoted text.
	typed(literal string, t Type) string
	// distinct is a NULL-safe inequality.
	distinct(a, b string) string
	// canonical spells a value so that two values have the same text only if they are equal, and equal numbers do.
	canonical(expr string, t Type) string
}

func (d database) Name() string { return d.Features().Name }

func (d database) Fold(name string) string {
	if folder, folds := d.flavor.(interface{ fold(string) string }); folds {
		return folder.fold(name)
	}
	return name
}

func (d database) Cast(expr string, to Type) string { return cast(d.flavor, expr, to) }

func (d database) TypeName(t Type) string { return typeName(d.flavor, t) }

func (d database) Typed(text string, t Type) string {
	if t.Kind == Unknown {
		return d.Literal(text)
	}
	return d.typed(d.Literal(text), t)
}

func typeName(f flavor, t Type) string {
	switch {
	case t.Spelling != "" && t.Home == f.Features().Name:
		return t.Spelling
	case t.Kind == Array && f.Features().Name == trinoName:
		return "array(" + typeName(f, *t.Elem) + ")"
	case t.Kind == Array:
		return typeName(f, *t.Elem) + "[]"
	case t.Kind == Unknown || t.Kind == Enum || t.Kind == Native:
		return f.spell(text)
	}
	return f.spell(t.portable())
}

func cast(f flavor, expr string, t Type) string {
	return "CAST(" + expr + " AS " + typeName(f, t) + ")"
}

// when is value if all the conditions hold, and otherwise NULL.
func when(value string, conditions ...string) string {
	return fmt.Sprintf("CASE WHEN %s THEN %s END", strings.Join(conditions, " AND "), value)
}
