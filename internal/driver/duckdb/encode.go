package duckdb

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

var (
	errNanoseconds = errors.New("a value has nanoseconds, which kmrun can transfer only as text")
	errUneven      = errors.New("a list holds a NULL or empty list, or lists of different lengths, which kmrun can transfer only as text or json")
	errOutOfRange  = errors.New("a date is too far from the present")
)

// encode writes one row's value.
func (v *vector) encode(w *wire.Writer, row int) error {
	if v.isNull(row) {
		w.Null()
		return nil
	}
	switch v.wireType.Kind {
	case dialect.Boolean:
		w.Bool(*at[bool](v.data, row))
	case dialect.Integer, dialect.Float: // a float is copied bit by bit
		w.Int(v.integer(row), v.wireType.Bits)
	case dialect.Decimal:
		v.encodeDecimal(w, row)
	case dialect.Text, dialect.JSON, dialect.Binary:
		w.Bytes(v.bytes(row))
	case dialect.Enum:
		w.Text(v.labels[v.integer(row)])
	case dialect.Date:
		return encodeDate(w, *at[int32](v.data, row))
	case dialect.Time, dialect.Timestamp, dialect.TimestampTZ:
		return v.encodeClock(w, *at[int64](v.data, row))
	case dialect.Interval:
		w.Interval(*at[wire.Interval](v.data, row))
	case dialect.UUID: // stored with its first bit flipped, so that it sorts as a signed number
		var id [16]byte
		binary.BigEndian.PutUint64(id[:], uint64(at[int128](v.data, row).high^math.MinInt64))
		binary.BigEndian.PutUint64(id[8:], at[int128](v.data, row).low)
		w.UUID(id)
	case dialect.Array:
		return v.encodeList(w, row)
	default:
		w.Null()
	}
	return nil
}

func (v *vector) integer(row int) int64 {
	switch v.storage {
	case capi.TypeTinyInt:
		return int64(*at[int8](v.data, row))
	case capi.TypeUTinyInt:
		return int64(*at[uint8](v.data, row))
	case capi.TypeSmallInt:
		return int64(*at[int16](v.data, row))
	case capi.TypeUSmallInt:
		return int64(*at[uint16](v.data, row))
	case capi.TypeInteger, capi.TypeFloat:
		return int64(*at[int32](v.data, row))
	case capi.TypeUInteger:
		return int64(*at[uint32](v.data, row))
	}
	return *at[int64](v.data, row)
}

func (v *vector) bytes(row int) []byte {
	entry := at[stringEntry](v.data, row)
	if entry.length <= inlineLength {
		return unsafe.Slice(&entry.prefix[0], entry.length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&entry.address)), entry.length)
}

func (v *vector) encodeDecimal(w *wire.Writer, row int) {
	switch v.storage {
	case capi.TypeUBigInt:
		w.Wide(false, 0, *at[uint64](v.data, row), 0)
	case capi.TypeHugeInt, capi.TypeUHugeInt:
		n := *at[int128](v.data, row)
		negative := n.high < 0 && v.storage == capi.TypeHugeInt
		if negative {
			n.high, n.low = wire.Negate(n.high, n.low)
		}
		w.Wide(negative, uint64(n.high), n.low, v.wireType.Scale)
	case capi.TypeBigNum: // three bytes of header and the magnitude, all inverted for a negative number
		stored := slices.Clone(v.bytes(row))
		negative := stored[0]&0x80 == 0
		for i := 0; negative && i < len(stored); i++ {
			stored[i] = ^stored[i]
		}
		w.Digits(negative, new(big.Int).SetBytes(stored[3:]).Append(nil, 10), 0)
	default:
		w.Scaled(v.integer(row), v.wireType.Scale)
	}
}

// DuckDB counts from 1970, and its infinities are the largest number and its opposite.

func encodeDate(w *wire.Writer, days int32) error {
	switch {
	case days == math.MaxInt32:
		w.Date(wire.DateInfinity)
	case days == -math.MaxInt32:
		w.Date(wire.DateNegativeInfinity)
	case wire.Date(days) <= wire.DateNegativeInfinity-wire.UnixDate:
		return errOutOfRange
	default:
		w.Date(wire.Date(days) + wire.UnixDate)
	}
	return nil
}

func (v *vector) encodeClock(w *wire.Writer, ticks int64) error {
	micros := ticks
	switch scale := v.wireType.Scale; {
	case ticks == math.MaxInt64:
		w.Timestamp(wire.TimestampInfinity)
		return nil
	case ticks == -math.MaxInt64:
		w.Timestamp(wire.TimestampNegativeInfinity)
		return nil
	case scale > 6:
		micros = ticks / 1000
		if ticks%1000 != 0 {
			return errNanoseconds
		}
	case scale < 6:
		factor := int64(math.Pow10(6 - scale))
		micros = ticks * factor
		if micros/factor != ticks {
			return errOutOfRange
		}
	}
	switch {
	case v.wireType.Kind == dialect.Time:
		w.Time(wire.Time(micros))
	case wire.Timestamp(micros) <= wire.TimestampNegativeInfinity-wire.UnixTimestamp:
		return errOutOfRange
	default:
		w.Timestamp(wire.Timestamp(micros) + wire.UnixTimestamp)
	}
	return nil
}

// span returns where in the child a list's elements are.
func (v *vector) span(row int) (first, count int) {
	if v.id == capi.TypeArray {
		return row * v.size, v.size
	}
	entry := at[listEntry](v.data, row)
	return int(entry.offset), int(entry.length)
}

func (v *vector) encodeList(w *wire.Writer, row int) error {
	lengths := make([]int, 0, 4) // in each dimension, going by the first elements
	for level, index := v, row; level.child != nil; level = level.child {
		if level.isNull(index) {
			return errUneven
		}
		first, count := level.span(index)
		if count == 0 {
			if level != v {
				return errUneven
			}
			break
		}
		lengths, index = append(lengths, count), first
	}
	start := w.BeginArray(v.wireType, lengths...)
	var err error
	if len(lengths) > 0 {
		err = v.encodeElements(w, row, lengths)
	}
	w.EndArray(start)
	return err
}

func (v *vector) encodeElements(w *wire.Writer, row int, lengths []int) error {
	if v.child == nil {
		return v.encode(w, row)
	}
	first, count := v.span(row)
	if v.isNull(row) || count != lengths[0] {
		return errUneven
	}
	for i := range count {
		if err := v.child.encodeElements(w, first+i, lengths[1:]); err != nil {
			return err
		}
	}
	return nil
}
