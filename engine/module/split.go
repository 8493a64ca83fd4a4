package module

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/mapping"
)

var markerPattern = regexp.MustCompile(`(?i)^\s*--\s*(step|fragment|import)\s*:`)

// Written is a step or a fragment as its file has it.
type Written struct {
	Name string
	Pos  diag.Pos
	// Comment is the lines right above its marker, Attributes the rest of that line, and Text its template.
	Comment, Attributes, Text string
}

// section is the text between two markers.
type section struct {
	kind  string
	words []mapping.Name
	pos   diag.Pos
	// above is the comment on its marker, and lines follow that.
	above, lines []string
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "--") }

func isSQL(line string) bool { return strings.TrimSpace(line) != "" && !isComment(line) }

// split cuts text at its markers.
func split(text string, pos diag.Pos) ([]*section, error) {
	var sections []*section
	var comment []string
	for line := range strings.SplitSeq(text, "\n") {
		var marker []string
		if isComment(line) {
			marker = markerPattern.FindStringSubmatch(line)
		}
		switch {
		case marker != nil:
			sections = append(sections, &section{kind: strings.ToLower(marker[1]), words: words(line, len(marker[0]), pos), pos: pos, above: comment})
		case len(sections) > 0:
			last := sections[len(sections)-1]
			last.lines = append(last.lines, line)
		case isSQL(line):
			return nil, diag.Invalidf(pos, "this text belongs to no step").
				WithHint("a KM starts with a header between a line `/* km` and a line `*/`, and each statement follows a line `-- step: NAME`")
		}
		if comment = append(comment, line); marker != nil || !isComment(line) {
			comment = nil
		}
		pos.Line++
	}
	return sections, nil
}

// words are those of a line from an offset on.
func words(line string, offset int, pos diag.Pos) []mapping.Name {
	var found []mapping.Name
	for word := range strings.FieldsSeq(line[offset:]) {
		offset += strings.Index(line[offset:], word)
		pos.Col = offset + 1
		found = append(found, mapping.Name{Text: word, Pos: pos})
		offset += len(word)
	}
	return found
}

// body is the section's template. Whole-line comments are blanked, since the last ones describe the next section.
func (s *section) body() string {
	var body strings.Builder
	for _, line := range s.lines {
		if !isComment(line) {
			body.WriteString(line)
		}
		body.WriteByte('\n')
	}
	return body.String()
}

func (s *section) written() Written {
	var attributes []string
	for _, word := range s.words[1:] {
		attributes = append(attributes, word.Text)
	}
	end := 0
	for i, line := range slices.Backward(s.lines) {
		if isSQL(line) {
			end = i + 1
			break
		}
	}
	return Written{Name: s.words[0].Text, Pos: s.pos, Comment: strings.Join(s.above, "\n"), Attributes: strings.Join(attributes, " "),
		Text: strings.TrimSpace(strings.Join(s.lines[:end], "\n"))}
}
