package templating

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
)

var markerPattern = regexp.MustCompile(`(?i)^\s*--\s*(step|fragment|import)\s*:`)

// Written is a step or a fragment as its file has it.
type Written struct {
	Name string
	Pos  diag.Pos
	// Comment is the lines right above its marker, Attributes the rest of that line, and Text its template.
	Comment, Attributes, Text string
}

// Word is a word of a marker's line.
type Word struct {
	Text string
	Pos  diag.Pos
}

// Section is the text between two markers.
type Section struct {
	Kind  string // step, fragment or import
	Words []Word
	Pos   diag.Pos
	// above is the comment on its marker, and lines follow that.
	above, lines []string
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "--") }

func isSQL(line string) bool { return strings.TrimSpace(line) != "" && !isComment(line) }

// Split cuts text at its markers. If SQL stands before the first one, it gives only the place of that, as stray.
func Split(text string, pos diag.Pos) (sections []*Section, stray *diag.Pos) {
	var comment []string
	for line := range strings.SplitSeq(text, "\n") {
		var marker []string
		if isComment(line) && strings.Contains(line, ":") {
			marker = markerPattern.FindStringSubmatch(line)
		}
		switch {
		case marker != nil:
			sections = append(sections, &Section{Kind: strings.ToLower(marker[1]), Words: words(line, len(marker[0]), pos), Pos: pos, above: comment})
		case len(sections) > 0:
			last := sections[len(sections)-1]
			last.lines = append(last.lines, line)
		case isSQL(line):
			return nil, &pos
		}
		comment = append(comment, line)
		if marker != nil || !isComment(line) {
			comment = nil
		}
		pos.Line++
	}
	return sections, nil
}

// words are those of a line from an offset on.
func words(line string, offset int, pos diag.Pos) []Word {
	var found []Word
	for word := range strings.FieldsSeq(line[offset:]) {
		offset += strings.Index(line[offset:], word)
		pos.Col = offset + 1
		found = append(found, Word{Text: word, Pos: pos})
		offset += len(word)
	}
	return found
}

// HasSQL reports whether the section holds more than comments.
func (s *Section) HasSQL() bool { return slices.ContainsFunc(s.lines, isSQL) }

// Body is the section's template. Whole-line comments are blanked, since the last ones describe the next section.
func (s *Section) Body() string {
	var body strings.Builder
	for _, line := range s.lines {
		if !isComment(line) {
			body.WriteString(line)
		}
		body.WriteByte('\n')
	}
	return body.String()
}

// Written gives the section as its file has it.
func (s *Section) Written() Written {
	var attributes []string
	for _, word := range s.Words[1:] {
		attributes = append(attributes, word.Text)
	}
	end := 0
	for i, line := range slices.Backward(s.lines) {
		if isSQL(line) {
			end = i + 1
			break
		}
	}
	return Written{Name: s.Words[0].Text, Pos: s.Pos, Comment: strings.Join(s.above, "\n"), Attributes: strings.Join(attributes, " "),
		Text: strings.TrimSpace(strings.Join(s.lines[:end], "\n"))}
}
