package dialect

// Kind is a family of types.
type Kind int

// The kinds of type.
const (
	Unknown Kind = iota // the type of a bare NULL
	Boolean
	Integer // signed, of Bits bits: 16, 32 or 64
	Decimal // Precision digits, Scale of them after the point; Precision 0 is unbounded
	Float   // of Bits bits: 32 or 64
	Text    // at most Length characters; Length 0 is unbounded
	Binary
	Date
	Time        // Scale digits after the second
	Timestamp   // Scale digits after the second
	TimestampTZ // an instant; Scale digits after the second
	Interval
	UUID
	JSON
	Array  // of Elem
	Enum   // travels to other databases as text
	Native // known only by its Spelling
)

// Type is a column's type, in terms that all dialects share.
type Type struct {
	Kind             Kind
	Bits             int
	Precision, Scale int
	Length           int
	Elem             *Type
	// Spelling is the type's name on the dialect named by Home, where the fields above do not say all: jsonb,
	// character(3), UBIGINT, an enum. Other dialects ignore it.
	Spelling, Home string
}
