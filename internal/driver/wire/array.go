package wire

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kmrun/kmrun/internal/dialect"
)

// An array is three 32-bit words (dimensions, flags, the elements' type), a length and a first index for each dimension,
// and then its elements, each written like a field. An array of arrays is one array with several dimensions.
const (
	arrayHeader   = 12
	maxDimensions = 6
)

// ArrayStart is where an array that is being written began.
type ArrayStart int

// BeginArray starts an array with the given length in each dimension. Write each of its innermost elements, which are
// of type elem, as a field, and then call EndArray.
func (w *Writer) BeginArray(elem dialect.Type, lengths ...int) ArrayStart {
	for _, length := range lengths {
		if length == 0 {
			lengths = nil
		}
	}
	start := ArrayStart(len(w.buf))
	// The flag that says whether there are NULLs is not read by anyone.
	for _, word := range [...]uint32{0, uint32(len(lengths)), 0, ElementOID(elem)} {
		w.buf = binary.BigEndian.AppendUint32(w.buf, word)
	}
	for _, length := range lengths {
		w.buf = binary.BigEndian.AppendUint32(w.sized(length), 1)
	}
	return start
}

// EndArray finishes an array.
func (w *Writer) EndArray(start ArrayStart) {
	binary.BigEndian.PutUint32(w.buf[start:], uint32(len(w.buf)-int(start)-4))
}

// ElementOID is the PostgreSQL type that an array of t names in its header.
func ElementOID(t dialect.Type) uint32 {
	t = Leaf(t)
	switch t.Kind {
	case dialect.Boolean:
		return pgtype.BoolOID
	case dialect.Integer:
		return [...]uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}[t.Bits/32]
	case dialect.Float:
		return [...]uint32{pgtype.Float4OID, pgtype.Float8OID}[t.Bits/64]
	case dialect.Decimal:
		return pgtype.NumericOID
	case dialect.Binary:
		return pgtype.ByteaOID
	case dialect.Date:
		return pgtype.DateOID
	case dialect.Time:
		return pgtype.TimeOID
	case dialect.Timestamp:
		return pgtype.TimestampOID
	case dialect.TimestampTZ:
		return pgtype.TimestamptzOID
	case dialect.Interval:
		return pgtype.IntervalOID
	case dialect.UUID:
		return pgtype.UUIDOID
	default:
		return pgtype.TextOID
	}
}

// Array is a decoded array. It points into its field.
type Array struct {
	bounds, elements []byte
	count            int
}

// DecodeArray decodes an array whose innermost elements are of type elem.
func DecodeArray(field []byte, elem dialect.Type) (Array, error) {
	if len(field) < arrayHeader {
		return Array{}, ErrMalformed
	}
	dimensions := int(Int(field[:4]))
	end := arrayHeader + 8*dimensions
	if dimensions < 0 || dimensions > maxDimensions || len(field) < end {
		return Array{}, ErrMalformed
	}
	a := Array{bounds: field[arrayHeader:end], elements: field[end:], count: min(dimensions, 1)}
	for d := range dimensions {
		a.count *= a.Length(d)
		if a.count <= 0 || a.count > len(field) {
			return Array{}, ErrMalformed
		}
	}
	rest, width := a.elements, Width(Leaf(elem))
	for range a.count {
		if len(rest) < 4 {
			return Array{}, ErrMalformed
		}
		length := int(Int(rest[:4]))
		if length < -1 || length > len(rest)-4 || length >= 0 && width != 0 && length != width {
			return Array{}, ErrMalformed
		}
		rest = rest[4+max(length, 0):]
	}
	return a, nil
}

// Dimensions is 0 for an empty array.
func (a *Array) Dimensions() int { return len(a.bounds) / 8 }

// Length returns the length in one dimension, counted from 0.
func (a *Array) Length(dimension int) int { return int(Int(a.bounds[8*dimension:][:4])) }

// First returns the first index in one dimension. It is 1 unless the array comes from PostgreSQL.
func (a *Array) First(dimension int) int { return int(Int(a.bounds[8*dimension+4:][:4])) }

// IsShifted reports whether any first index is not 1.
func (a *Array) IsShifted() bool {
	for d := range a.Dimensions() {
		if a.First(d) != 1 {
			return true
		}
	}
	return false
}

// Count returns the number of elements in all dimensions.
func (a *Array) Count() int { return a.count }

// Next returns the next element, which is nil for NULL. It may be called Count times.
func (a *Array) Next() []byte {
	length := int(Int(a.elements[:4]))
	a.elements = a.elements[4:]
	if length < 0 {
		return nil
	}
	element := a.elements[:length:length]
	a.elements = a.elements[length:]
	return element
}
