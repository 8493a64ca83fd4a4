package pgoutput

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/wire"
)

const (
	maxDimensions = 6
	lengthWidth   = 4
	nullLength    = math.MaxUint32
)

// dimension is an array's extent in one direction.
type dimension struct{ length, first int }

func (e *encoder) words(words ...uint32) {
	for _, word := range words {
		e.buf = binary.BigEndian.AppendUint32(e.buf, word)
	}
}

// arrayHeader names the element type that package wire expects, in place of a domain, an enum or a varchar.
func (e *encoder) arrayHeader(dimensions []dimension, elem *dialect.Type) {
	e.words(uint32(len(dimensions)), 0, wire.ElementOID(*elem))
	for _, d := range dimensions {
		e.words(uint32(d.length), uint32(d.first))
	}
}

func (e *encoder) binaryArray(data []byte, elem *dialect.Type) error {
	array, err := wire.DecodeArray(data, *elem)
	if err != nil {
		return err
	}
	var dimensions [maxDimensions]dimension
	for d := range array.Dimensions() {
		dimensions[d] = dimension{length: array.Length(d), first: array.First(d)}
	}
	e.arrayHeader(dimensions[:array.Dimensions()], elem)
	for range array.Count() {
		element := array.Next()
		if element == nil {
			e.words(nullLength)
			continue
		}
		if element, err = binaryScalar(element, elem); err != nil {
			return err
		}
		e.words(uint32(len(element)))
		e.buf = append(e.buf, element...)
	}
	return nil
}

// textArray reads an array as the server spells it, such as [0:1][1:1]={{"a b"},{NULL}}.
func (e *encoder) textArray(text []byte, elem *dialect.Type) error {
	if string(text) == "{}" {
		e.arrayHeader(nil, elem)
		return nil
	}
	var room [maxDimensions]dimension
	c := &cursor{rest: text}
	dimensions := c.dimensions(&room)
	if c.failed {
		return errNotOfType
	}
	start := len(e.buf)
	e.arrayHeader(dimensions, elem)
	if err := e.textDimension(c, dimensions, elem); err != nil {
		return err
	}
	if c.end() != nil {
		return errNotOfType
	}
	// The lengths are known only now, so the header is written again, over the first.
	whole := e.buf
	e.buf = e.buf[:start]
	e.arrayHeader(dimensions, elem)
	e.buf = whole
	return nil
}

// dimensions reads the bounds, if there are any, and counts the braces that follow. It leaves the lengths at 0.
func (c *cursor) dimensions(room *[maxDimensions]dimension) []dimension {
	for d := range room {
		room[d].first = 1
		if c.skip('[') {
			first, err := strconv.ParseInt(string(c.bytes(bytes.IndexByte(c.rest, ':'))), 10, 32)
			if err != nil {
				c.fail()
			}
			room[d].first = int(first)
			c.bytes(bytes.IndexByte(c.rest, ']') + 1)
		}
	}
	c.skip('=')
	count := len(c.rest) - len(bytes.TrimLeft(c.rest, "{"))
	if count == 0 || count > maxDimensions {
		c.fail()
		return nil
	}
	return room[:count]
}

// textDimension reads one pair of braces, and notes its length or checks it against that of its siblings.
func (e *encoder) textDimension(c *cursor, dimensions []dimension, elem *dialect.Type) (err error) {
	c.expect('{')
	length := 0
	for more := true; more; more = c.skip(',') {
		if len(dimensions) > 1 {
			err = e.textDimension(c, dimensions[1:], elem)
		} else {
			err = e.textElement(c, elem)
		}
		if err != nil {
			return err
		}
		length++
	}
	c.expect('}')
	if c.failed || dimensions[0].length != 0 && dimensions[0].length != length {
		return errNotOfType
	}
	dimensions[0].length = length
	return nil
}

func (e *encoder) textElement(c *cursor, elem *dialect.Type) (err error) {
	e.element = e.element[:0]
	if c.skip('"') {
		for !c.failed && !c.skip('"') {
			c.skip('\\')
			e.element = append(e.element, c.uint8())
		}
	} else if e.element = append(e.element, c.bytes(bytes.IndexAny(c.rest, ",}"))...); string(e.element) == "NULL" {
		e.words(nullLength)
		return nil
	}
	start := len(e.buf)
	e.words(0)
	e.buf, err = e.parser.append(e.buf, e.element, elem)
	binary.BigEndian.PutUint32(e.buf[start:], uint32(len(e.buf)-start-lengthWidth))
	return err
}
