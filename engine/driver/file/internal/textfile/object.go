package textfile

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/kmrun/kmrun/engine/driver/file/internal/record"
)

// object cuts a JSON object that is known to be valid into its members. Decoding it into a map would lose the order
// of its keys and hide a key that is given twice.
type object struct {
	row record.Record
}

func (o *object) split(text []byte, line int) *record.Record {
	o.row = record.Record{Cells: o.row.Cells[:0], Line: line, Raw: text}
	if text[0] != '{' {
		o.row.Fault = "the row is not a JSON object"
		return &o.row
	}
	for text = skipPunctuation(text[1:]); text[0] != '}'; {
		if len(o.row.Cells) == 2*record.MaxColumns {
			o.row.Fault = "the object has more keys than a row may have columns"
			break
		}
		length := valueLength(text)
		o.row.Cells, text = append(o.row.Cells, jsonCell(text[:length])), skipPunctuation(text[length:])
	}
	return &o.row
}

func skipPunctuation(text []byte) []byte {
	for text[0] <= ' ' || text[0] == ',' || text[0] == ':' {
		text = text[1:]
	}
	return text
}

// valueLength measures the value at the start of text, which lies inside an object.
func valueLength(text []byte) int {
	depth := 0
	for i := 0; ; i++ {
		switch c := text[i]; {
		case depth == 0 && (c <= ' ' || c == ',' || c == ':' || c == '}'):
			return i
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
}

func jsonCell(token []byte) record.Cell {
	switch token[0] {
	case 'n':
		return record.Cell{}
	case 't', 'f':
		return record.Cell{Text: token, Form: record.Boolean}
	case '{', '[':
		return record.Cell{Text: token, Form: record.JSON}
	case '"':
		return jsonString(token)
	}
	return record.Cell{Text: token, Form: record.Number}
}

func jsonString(token []byte) record.Cell {
	if bytes.IndexByte(token, '\\') < 0 {
		return record.Cell{Text: token[1 : len(token)-1], Form: record.JSONString}
	}
	var text string
	err := json.Unmarshal(token, &text)
	// Half of a surrogate pair decodes to a replacement character that the file does not hold.
	if replaced := strings.Count(text, "\ufffd"); err != nil || replaced > 0 &&
		replaced > bytes.Count(token, []byte("\ufffd"))+bytes.Count(bytes.ToLower(token), []byte(`\ufffd`)) {
		return record.Cell{Text: token, Form: record.Broken}
	}
	return record.Cell{Text: []byte(text), Form: record.JSONString}
}
