package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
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

// follow returns the part to which a link of the part from leads, or nothing if no link is wanted.
func follow(archive *zip.Reader, from string, wanted func(relationship) bool) (string, error) {
	dir, name := path.Split(from)
	part, err := openPart(archive, path.Join(dir, "_rels", name+".rels"))
	if err != nil {
		return "", err
	}
	defer part.Close()
	var links struct {
		All []relationship `xml:"Relationship"`
	}
	if err := xml.NewDecoder(part).Decode(&links); err != nil {
		return "", err
	}
	for _, link := range links.All {
		if target, absolute := strings.CutPrefix(link.Target, "/"); wanted(link) && absolute {
			return target, nil
		} else if wanted(link) {
			return path.Join(dir, target), nil
		}
	}
	return "", nil
}

func ofType(name string) func(relationship) bool {
	return func(link relationship) bool { return path.Base(link.Type) == name }
}

func openPart(archive *zip.Reader, name string) (io.ReadCloser, error) {
	for _, part := range archive.File {
		if strings.EqualFold(strings.ReplaceAll(part.Name, `\`, "/"), name) {
			return part.Open()
		}
	}
	return nil, fmt.Errorf("the workbook lacks its part %q", name)
}

// entry is a cell, or a shared string, as the XML has it.
type entry struct {
	row, ref      string // the attributes r of its row and of itself
	startsRow     bool
	kind, style   string
	text, formula []byte
	hasValue      bool
	hasFormula    bool
}

// eachEntry visits the elements called name in a part, until the element called within ends.
func eachEntry(archive *zip.Reader, partName, within, name string, visit func(*entry) error) error {
	part, err := openPart(archive, partName)
	if err != nil {
		return err
	}
	defer part.Close()
	var e entry
	var collecting *[]byte
	phonetic := false // a reading aid for the text, and no part of it
	for decoder := xml.NewDecoder(part); ; {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("cannot read the XML of %s: %w", partName, err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			switch token.Name.Local {
			case "row":
				e.row, e.startsRow = attribute(token, "r"), true
			case name:
				e.ref, e.kind, e.style = attribute(token, "r"), attribute(token, "t"), attribute(token, "s")
			case "v", "t":
				collecting, e.hasValue = &e.text, true
			case "f":
				collecting, e.hasFormula = &e.formula, true
			case "rPh":
				phonetic = true
			}
		case xml.CharData:
			if collecting != nil && !phonetic {
				*collecting = append(*collecting, token...)
			}
		case xml.EndElement:
			switch collecting = nil; token.Name.Local {
			case "rPh":
				phonetic = false
			case name:
				if err := visit(&e); err != nil {
					return err
				}
				e = entry{text: e.text[:0], formula: e.formula[:0]}
			case within:
				return nil
			}
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name && attr.Name.Space == "" {
			return attr.Value
		}
	}
	return ""
}

// unescape returns a copy of text with its escapes resolved.
func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return append([]byte{}, text...)
	}
	return escapes.ReplaceAllFunc(text, func(escape []byte) []byte {
		character, err := strconv.Unquote(`"\u` + string(escape[2:6]) + `"`)
		if err != nil {
			return escape
		}
		return []byte(character)
	})
}
