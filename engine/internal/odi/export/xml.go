package export

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kmrun/kmrun/internal/diag"
)

const (
	bufferSize = 32 << 10
	maxDepth   = 32
	exportHint = "in ODI Studio, choose Export and then Smart Export"
)

var declaredEncoding = regexp.MustCompile(`^<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// document is one XML file that is being read.
type document struct {
	*reader
	meter   *meter
	input   *bufio.Reader
	decoder *xml.Decoder
	version string // of the repository
}

func (r *reader) readXML(name string, source io.Reader) error {
	r.used.files++
	if r.used.files > r.limits.files {
		return diag.Invalidf(diag.Pos{File: name}, "there are more than %d files", r.limits.files).WithHint(splitHint)
	}
	text, err := asUTF8(source)
	if err != nil {
		return diag.Invalidf(diag.Pos{File: name, Line: 1}, "%w", err)
	}
	d := &document{reader: r, meter: &meter{reader: r, source: text, name: name}}
	d.input = bufio.NewReaderSize(d.meter, bufferSize)
	d.decoder = xml.NewDecoder(d.input)
	d.decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if err := d.readRoot(); err != nil {
		return d.explain(err)
	}
	r.linker.link(name, d.version < "05")
	return nil
}

// asUTF8 decodes a file as its byte-order mark or else its declaration says.
func asUTF8(source io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(source, bufferSize)
	start, _ := buffered.Peek(200) // an error comes again with the next read
	decoder := encoding.UTF8Validator
	if match := declaredEncoding.FindSubmatch(start); match != nil && !strings.EqualFold(string(match[1]), "UTF-8") {
		declared, err := ianaindex.IANA.Encoding(string(match[1]))
		if err != nil || declared == nil {
			return nil, fmt.Errorf("the encoding %q is not known", match[1])
		}
		decoder = declared.NewDecoder()
	}
	return transform.NewReader(buffered, unicode.BOMOverride(decoder)), nil
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// explain gives an error its place and its way out.
func (d *document) explain(err error) error {
	if _, placed := errors.AsType[*diag.Error](err); placed {
		return err
	}
	unread, _ := d.input.Peek(d.input.Buffered())
	pos := diag.Pos{File: d.meter.name, Line: 1 + d.meter.lines - countLines(unread)}
	syntax, isSyntax := errors.AsType[*xml.SyntaxError](err)
	switch {
	case isSyntax && strings.HasPrefix(syntax.Msg, "unexpected EOF"), errors.Is(err, io.ErrUnexpectedEOF):
		return diag.Invalidf(pos, "the file ends before the export does").WithHint("it was cut short, so export or copy it again")
	case isSyntax:
		return diag.Invalidf(pos, "this is not valid XML: %s", syntax.Msg).WithHint(exportHint)
	}
	return diag.Invalidf(pos, "%w", err)
}

func (d *document) readRoot() error {
	for {
		token, err := d.decoder.Token()
		if errors.Is(err, io.EOF) {
			return diag.Invalidf(diag.Pos{File: d.meter.name}, "this is not an ODI export: it holds no XML").WithHint(exportHint)
		} else if err != nil {
			return err
		}
		if root, ok := token.(xml.StartElement); ok && root.Name.Local != "SunopsisExport" {
			return diag.Invalidf(diag.Pos{File: d.meter.name}, "this is not an ODI export: its root element is %.40q, not SunopsisExport", root.Name.Local).
				WithHint(exportHint)
		} else if ok {
			return d.readObjects()
		}
	}
}

// readObjects reads to the end of the file, where an archive's checksum is verified and a second export could start.
func (d *document) readObjects() error {
	for depth := 1; ; {
		d.used.objectBytes = 0
		token, err := d.decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.EndElement:
			depth--
		case xml.StartElement:
			switch {
			case depth == 0:
				return errors.New("more XML follows the end of the export; give each export its own file")
			case depth == maxDepth:
				return fmt.Errorf("elements are nested more than %d deep", maxDepth)
			case token.Name.Local == "Object":
				if err := d.readObject(attribute(token, "class")); err != nil {
					return err
				}
				continue
			case token.Name.Local == "Admin":
				d.version = attribute(token, "RepositoryVersion")
			}
			depth++
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (d *document) readObject(javaClass string) error {
	d.used.objects++
	if d.used.objects > d.limits.objects {
		return diag.Invalidf(diag.Pos{File: d.meter.name}, "the files hold more than %d objects", d.limits.objects).WithHint(splitHint)
	}
	tables, name := d.linker.tables, javaClass[strings.LastIndex(javaClass, ".")+1:]
	c := classes[name]
	if c == nil {
		tables.Unread[name]++
		return d.readFields(row{})
	}
	err := d.readFields(c.add(tables))
	// Most cross references are to rows of the same file, and would only take up memory.
	if last := len(tables.SnpFKXRef) - 1; name == "SnpFKXRef" {
		if _, ok := tables.SnpFKXRef[last].sharedRow(); !ok {
			tables.SnpFKXRef[last], tables.SnpFKXRef = crossReference{}, tables.SnpFKXRef[:last]
		}
	}
	return err
}

// readFields reads up to the end of an object.
func (d *document) readFields(r row) error {
	var name string
	var value []byte
	for inField := false; ; {
		if !inField && !d.plainXML {
			if err := readRegularFields(d.input, r); err != nil {
				return err
			}
		}
		token, err := d.decoder.Token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if inField || token.Name.Local != "Field" {
				return fmt.Errorf("an object holds only Field elements, and this one holds %.40q", token.Name.Local)
			}
			inField, name, value = true, attribute(token, "name"), value[:0]
		case xml.CharData:
			value = append(value, token...)
		case xml.EndElement:
			if !inField {
				return nil
			}
			if err := r.set([]byte(name), value); err != nil {
				return err
			}
			inField = false
		}
	}
}
