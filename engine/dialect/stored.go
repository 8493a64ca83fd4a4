package dialect

// Stored is the type of a column that is made for a result of type t. It is t, unless the database computes with
// types that it cannot store.
func Stored(d Dialect, t Type) Type {
	if d == Trino {
		return trino{}.stored(t)
	}
	return t
}
