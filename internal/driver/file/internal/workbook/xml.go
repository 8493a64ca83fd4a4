package workbook

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/kmrun/kmrun/internal/driver/file/internal/record"
)

// scanner cuts XML into tags without allocating, which reads a sheet several times as fast as encoding/xml does.
// It leaves to that package all that needs decoding: entities, CDATA sections and line ends.
type scanner struct {
	tags *bufio.Scanner
	// text is what stands before the current tag, as the XML spells it.
	text []byte
	// name is the tag's name without its prefix, and attributes is the rest of the tag.
	name, attributes []byte
	// opens and closes are both set for an empty element such as <c/>.
	opens, closes bool
}

var errMarkup = errors.New("a tag is not well formed")

// asides are the markup that is no element. It counts as part of the text around it.
var asides = [][2][]byte{{[]byte("<!--"), []byte("-->")}, {[]byte("<![CDATA["), []byte("]]>")}, {[]byte("<?"), []byte("?>")}}

func newScanner(r io.Reader) *scanner {
	s := &scanner{tags: bufio.NewScanner(fullReader{r})}
	s.tags.Buffer(make([]byte, 64<<10), record.MaxBytes)
	s.tags.Split(s.split)
	return s
}

// fullReader fills the scanner's buffer each time, so that a long text is not searched again after every short read.
type fullReader struct{ io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

// next moves to the next tag. No caller reads past the last one, so the end of the text is an error.
func (s *scanner) next() error {
	if s.tags.Scan() {
		return nil
	}
	if err := s.tags.Err(); err != nil {
		return err
	}
	return io.ErrUnexpectedEOF
}

// split takes the text and the tag at the start of data, or nothing if the tag is not all there.
func (s *scanner) split(data []byte, _ bool) (advance int, token []byte, err error) {
	start := tagStart(data)
	if start < 0 {
		return 0, nil, nil
	}
	var quote byte
	for end := start + 1; end < len(data); end++ {
		switch c := data[end]; {
		case c == '<':
			return 0, nil, errMarkup
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '>':
			s.text = data[:start]
			return end + 1, data[:end], s.readTag(data[start+1 : end])
		}
	}
	return 0, nil, nil
}

// tagStart finds the first tag of an element, or gives -1.
func tagStart(data []byte) int {
	for at := 0; at+1 < len(data); at++ {
		if data[at] != '<' {
			continue
		}
		if data[at+1] != '!' && data[at+1] != '?' {
			return at
		}
		for _, aside := range asides {
			if rest, found := bytes.CutPrefix(data[at:], aside[0]); found {
				length := bytes.Index(rest, aside[1])
				if length < 0 {
					return -1
				}
				at += len(aside[0]) + length
				break
			}
		}
	}
	return -1
}

func (s *scanner) readTag(tag []byte) error {
	if len(tag) == 0 {
		return errMarkup
	}
	s.opens, s.closes = tag[0] != '/', tag[0] == '/' || tag[len(tag)-1] == '/'
	if !s.opens {
		tag = tag[1:]
	} else if s.closes {
		tag = tag[:len(tag)-1]
	}
	start, end := 0, 0
	for ; end < len(tag) && tag[end] > ' '; end++ {
		if tag[end] == ':' {
			start = end + 1
		}
	}
	s.name, s.attributes = tag[start:end], tag[end:]
	return nil
}

// attribute takes the next of the tag's attributes. The name is empty if there is none left.
func (s *scanner) attribute() (name, value []byte) {
	rest := s.attributes
	for open, c := range rest {
		if c != '"' && c != '\'' {
			continue
		}
		length := bytes.IndexByte(rest[open+1:], c)
		if length < 0 {
			break
		}
		name = rest[:open]
		for len(name) > 0 && name[0] <= ' ' {
			name = name[1:]
		}
		for len(name) > 0 && (name[len(name)-1] <= ' ' || name[len(name)-1] == '=') {
			name = name[:len(name)-1]
		}
		s.attributes = rest[open+length+2:]
		return name, rest[open+1 : open+1+length]
	}
	return nil, nil
}

// appendText adds the text before the current tag, decoded.
func (s *scanner) appendText(to []byte) ([]byte, error) {
	plain := utf8.Valid(s.text)
	for _, c := range s.text {
		plain = plain && c != '&' && c != '<' && (c >= ' ' || c == '\n' || c == '\t')
	}
	if plain {
		return append(to, s.text...), nil
	}
	for decoder := xml.NewDecoder(bytes.NewReader(s.text)); ; {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return to, nil
		} else if err != nil {
			return to, err
		}
		if text, ok := token.(xml.CharData); ok {
			to = append(to, text...)
		}
	}
}
