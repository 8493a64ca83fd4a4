package workbook

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A sheet's XML is read here because excelize's row iterator tells neither a cell's type nor its style, and takes broken
// XML for the sheet's end, while its other way to a cell first loads the sheet at twenty times its size.

// escapes stand for characters that XML cannot hold.
var escapes = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

// relationship is a link from one part of the archive to another.
type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func (r relationship) is(kind string) bool { return path.Base(r.Type) == kind }

type relationships []relationship

// ofType names the part of a kind, or gives "" if there is none.
func (links relationships) ofType(kind string) string {
	return links.find(func(link relationship) bool { return link.is(kind) }).Target
}

func (links relationships) byID(id string) relationship {
	return links.find(func(link relationship) bool { return link.ID == id })
}

func (links relationships) find(wanted func(relationship) bool) relationship {
	if at := slices.IndexFunc(links, wanted); at >= 0 {
		return links[at]
	}
	return relationship{}
}

// relationships reads the links of a part. Each target is a part's full name.
func (b *book) relationships(from string) (relationships, error) {
	dir, name := path.Split(from)
	var links struct {
		All relationships `xml:"Relationship"`
	}
	err := b.decode(path.Join(dir, "_rels", name+".rels"), &links)
	for i, link := range links.All {
		var absolute bool
		if links.All[i].Target, absolute = strings.CutPrefix(link.Target, "/"); !absolute {
			links.All[i].Target = path.Join(dir, link.Target)
		}
	}
	return links.All, err
}

var errNoPart = errors.New("the workbook lacks its part")

func (b *book) openPart(name string) (io.ReadCloser, error) {
	for _, part := range b.File {
		if strings.EqualFold(strings.ReplaceAll(part.Name, `\`, "/"), name) {
			return part.Open()
		}
	}
	return nil, fmt.Errorf("%w %q", errNoPart, name)
}

// decode reads a small part whole.
func (b *book) decode(name string, into any) error {
	part, err := b.openPart(name)
	if err != nil {
		return err
	}
	defer part.Close()
	return xml.NewDecoder(part).Decode(into)
}

// entry is a cell, or a shared string, as the XML has it.
type entry struct {
	row, ref    []byte // the attributes r of its row and of itself
	kind, style []byte
	// value is the content of <v>, and text that of every <t>. A cell may have both.
	value, text, formula          []byte
	hasValue, hasText, hasFormula bool
	startsRow                     bool
}

// reset empties the entry, and keeps its memory.
func (e *entry) reset() {
	*e = entry{row: e.row[:0], ref: e.ref[:0], kind: e.kind[:0], style: e.style[:0], value: e.value[:0], text: e.text[:0], formula: e.formula[:0]}
}

func (e *entry) readAttributes(s *scanner, ref *[]byte) {
	for name, value := s.attribute(); len(name) > 0; name, value = s.attribute() {
		switch string(name) {
		case "r":
			*ref = append((*ref)[:0], value...)
		case "t":
			e.kind = append(e.kind[:0], value...)
		case "s":
			e.style = append(e.style[:0], value...)
		}
	}
}

// eachEntry visits the elements called name in a part, until the element called within ends.
func (b *book) eachEntry(partName, within, name string, visit func(*entry) error) error {
	part, err := b.openPart(partName)
	if err != nil {
		return err
	}
	defer part.Close()
	var e entry
	var collecting *[]byte
	phonetic := false // a reading aid for the text, and no part of it
	for s := newScanner(part); ; {
		if err = s.next(); err == nil && collecting != nil && !phonetic {
			*collecting, err = s.appendText(*collecting)
		}
		if err != nil {
			return fmt.Errorf("cannot read the XML of %s: %w", partName, err)
		}
		collecting = nil
		switch string(s.name) {
		case "v":
			collecting, e.hasValue = &e.value, true
		case "t":
			collecting, e.hasText = &e.text, true
		case "f":
			collecting, e.hasFormula = &e.formula, true
		case "row":
			e.reset()
			e.readAttributes(s, &e.row)
			e.startsRow, e.style = true, e.style[:0]
		case "rPh":
			phonetic = !s.closes
		case name:
			e.readAttributes(s, &e.ref)
			if s.closes {
				if err := visit(&e); err != nil {
					return err
				}
				e.reset()
			}
		case within:
			if s.closes {
				return nil
			}
		}
		if s.closes {
			collecting = nil
		}
	}
}

// unescape resolves the escapes in text.
func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return escapes.ReplaceAllFunc(text, func(escape []byte) []byte {
		character, err := strconv.Unquote(`"\u` + string(escape[2:6]) + `"`)
		if err != nil {
			return escape
		}
		return []byte(character)
	})
}
