package pgoutput

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/jackc/pglogrepl"
)

var errMalformed = errors.New("a pgoutput message is malformed")

// cursor takes a message apart without copying it. Once it has failed it gives zeros, so one check at the end is enough.
// The library's decoders allocate for every row, and those for relations and truncations panic on a short message.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() { c.rest, c.failed = nil, true }

// end reports whether the message was exactly what has been read.
func (c *cursor) end() error {
	if c.failed || len(c.rest) > 0 {
		return errMalformed
	}
	return nil
}

func (c *cursor) bytes(length int) []byte {
	if length < 0 || length > len(c.rest) {
		c.fail()
		return nil
	}
	taken := c.rest[:length]
	c.rest = c.rest[length:]
	return taken
}

var zeros [8]byte

func (c *cursor) number(width int) []byte {
	if taken := c.bytes(width); taken != nil {
		return taken
	}
	return zeros[:]
}

func (c *cursor) uint8() uint8   { return c.number(1)[0] }
func (c *cursor) uint16() uint16 { return binary.BigEndian.Uint16(c.number(2)) }
func (c *cursor) uint32() uint32 { return binary.BigEndian.Uint32(c.number(4)) }
func (c *cursor) uint64() uint64 { return binary.BigEndian.Uint64(c.number(8)) }

func (c *cursor) string() string {
	text := c.bytes(bytes.IndexByte(c.rest, 0))
	c.uint8()
	return string(text)
}

// skip passes over the next byte if it is the given one.
func (c *cursor) skip(b byte) bool {
	found := len(c.rest) > 0 && c.rest[0] == b
	if found {
		c.rest = c.rest[1:]
	}
	return found
}

func (c *cursor) expect(b byte) {
	if !c.skip(b) {
		c.fail()
	}
}

// value is one column of a row, as the plugin sent it.
type value struct {
	kind uint8
	data []byte // nil for NULL, and for a TOAST value that was left out
}

func (v value) isUnchanged() bool { return v.kind == pglogrepl.TupleDataTypeToast }

// row reads as many values as fill into.
func (c *cursor) row(into []value) {
	if int(c.uint16()) != len(into) {
		c.fail()
	}
	for i := range into {
		switch kind := c.uint8(); kind {
		case pglogrepl.TupleDataTypeBinary, pglogrepl.TupleDataTypeText:
			into[i] = value{kind: kind, data: c.bytes(int(c.uint32()))}
		case pglogrepl.TupleDataTypeNull, pglogrepl.TupleDataTypeToast:
			into[i] = value{kind: kind}
		default:
			c.fail()
		}
	}
}

func (c *cursor) relation() *pglogrepl.RelationMessage {
	m := &pglogrepl.RelationMessage{
		RelationID: c.uint32(), Namespace: c.string(), RelationName: c.string(), ReplicaIdentity: c.uint8(), ColumnNum: c.uint16(),
	}
	for len(m.Columns) < int(m.ColumnNum) && !c.failed {
		m.Columns = append(m.Columns, &pglogrepl.RelationMessageColumn{
			Flags: c.uint8(), Name: c.string(), DataType: c.uint32(), TypeModifier: int32(c.uint32()),
		})
	}
	return m
}
