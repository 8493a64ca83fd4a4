package dialect

// Stored is the type of a column that is made for a result of type t. It is t, unless the database computes with
// types that it cannot store.
func Stored(d Dialect, t Type) Type {
	if d == Trino {
		return trino{}.stored(t)
	}
	return t
}

// Alters reports whether a filled column can be widened from one type to another where it is. Iceberg never rewrites a
// file for that, so it takes only the changes that leave the stored values readable.
func Alters(d Dialect, from, to Type) bool {
	if d.Features().OnlyWidens {
		return from.Kind == to.Kind || Widens(from, to)
	}
	gainsDigits := from.Kind == Integer || from.Kind == Float || from.Kind == Decimal && from.Scale == to.Scale
	return d != Trino || from.Kind == to.Kind && gainsDigits
}
