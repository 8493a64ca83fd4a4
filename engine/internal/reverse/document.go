package reverse

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// document is a model's file while it is edited. Whatever the edits do not name stays, comments included.
type document struct {
	path string
	// source is the old text, with plain line ends. It is empty for a new file.
	source     string
	crlf       bool
	file, root *yaml.Node
	changes    []string
	// buried holds removed entries that contained text by the user. They are kept as comments at the end of the file.
	buried []string
}

// open reads a model's file, or starts a new one with a notice at its top.
func (j *job) open(model *mapping.Model, notice string) (*document, error) {
	if model == nil {
		root := &yaml.Node{Kind: yaml.MappingNode, HeadComment: notice}
		return &document{file: root, root: root}, nil
	}
	raw, err := os.ReadFile(filepath.Join(j.Project.Dir, model.Pos.File))
	if err != nil {
		return nil, err
	}
	decoded, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return nil, err
	}
	d := &document{path: model.Pos.File, source: strings.ReplaceAll(decoded, "\r\n", "\n"), crlf: strings.Contains(decoded, "\r\n")}
	var file yaml.Node
	if err := yaml.Unmarshal([]byte(d.source), &file); err != nil || len(file.Content) == 0 {
		return nil, diag.Invalidf(model.Pos, "the file has changed since the project was read").WithHint("try again")
	}
	d.keepBlankLines(&file)
	d.file = expand(&file, true)
	d.root = d.file.Content[0]
	return d, nil
}

// keepBlankLines marks the entries that have a blank line above them, which the library would forget.
func (d *document) keepBlankLines(file *yaml.Node) {
	lines := strings.Split(d.source, "\n")
	walk(file, func(n *yaml.Node) {
		for i := 2; n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle == 0 && i < len(n.Content); i += 2 {
			key := n.Content[i]
			above := key.Line - 2
			if key.HeadComment != "" {
				above -= 1 + strings.Count(key.HeadComment, "\n")
			}
			// The library sets a blank line after a foot comment by itself.
			if above > 0 && above < len(lines) && strings.TrimSpace(lines[above]) == "" && !strings.HasPrefix(strings.TrimSpace(lines[above-1]), "#") {
				key.HeadComment = "\n" + key.HeadComment
			}
		}
	})
}

func (d *document) changed(format string, args ...any) {
	d.changes = append(d.changes, fmt.Sprintf(format, args...))
}

// set gives a field its value, or removes it for nil, and notes a change. about says whose field it is.
func (d *document) set(m *yaml.Node, about, key string, value *yaml.Node) {
	if was, now := shown(get(m, key)), shown(value); was != now {
		d.changed("%s%s was %s, is now %s", about, key, cmp.Or(was, "not set"), cmp.Or(now, "not set"))
		put(m, key, value)
	}
}

// setComment never removes one, since it may be the user's.
func (d *document) setComment(m *yaml.Node, about, comment string) {
	if comment != "" {
		d.set(m, about, "comment", text(comment))
	}
}

func (d *document) setRKM(name string) {
	old := get(d.root, "rkm")
	switch {
	case old == nil || old.Kind != yaml.MappingNode:
		d.set(d.root, "", "rkm", text(name))
	case get(old, "use") == nil:
		d.set(old, "rkm: ", "use", text(name))
	case shown(get(old, "use")) != name:
		d.bury(text("rkm"), old)
		d.set(d.root, "", "rkm", text(name))
	}
}

// setColumns makes the model's columns the found ones, and lets edit set the fields of each. A table's columns are
// exact: they have its order and its letter case.
func (d *document) setColumns(found []column, exact bool, edit func(entry *yaml.Node, about string, c column)) {
	columns := get(d.root, "columns")
	if columns == nil || columns.Kind != yaml.MappingNode {
		columns = &yaml.Node{Kind: yaml.MappingNode}
		put(d.root, "columns", columns)
	}
	old := slices.Collect(slices.Chunk(columns.Content, 2))
	names := make([]string, len(old))
	for i, pair := range old {
		names[i] = pair[0].Value
	}
	columns.Content = nil
	matches := matchNames(found, names)
	for n, c := range found {
		pair, before := []*yaml.Node{text(c.Name), {Kind: yaml.MappingNode, Style: yaml.FlowStyle}}, len(d.changes)
		if i := matches[n]; i >= 0 {
			pair, old[i] = old[i], nil
			if exact && pair[0].Value != c.Name {
				d.changed("column %s is now spelled %s", pair[0].Value, c.Name)
				pair[0].Value, pair[0].Tag, pair[0].Style = c.Name, "!!str", text(c.Name).Style
			}
		}
		entry := pair[1]
		if entry.Kind != yaml.MappingNode {
			entry = &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, LineComment: pair[1].LineComment}
			add(entry, "type", text(pair[1].Value))
		}
		edit(entry, "column "+c.Name+": ", c)
		if matches[n] < 0 {
			d.changes = append(d.changes[:before], fmt.Sprintf("column %s is new: %s", c.Name, shown(get(entry, "type"))))
		}
		if len(entry.Content) == 2 && entry.Style&yaml.FlowStyle != 0 {
			entry.Content[1].LineComment, entry = entry.LineComment, entry.Content[1]
		}
		columns.Content = append(columns.Content, pair[0], entry)
	}
	for _, pair := range old {
		if pair != nil {
			d.changed("column %s was dropped", pair[0].Value)
			d.bury(pair[0], pair[1])
		}
	}
	if exact && !slices.IsSorted(slices.DeleteFunc(matches, func(i int) bool { return i < 0 })) {
		d.changed("the columns are in another order")
	}
}

// matchNames gives the index among names of each column, or -1. It goes by the rules by which a mapping finds one.
func matchNames(columns []column, names []string) []int {
	matches := slices.Repeat([]int{-1}, len(columns))
	taken := make([]bool, len(names))
	for _, fold := range []func(string) string{strings.ToLower, func(name string) string { return dialect.Squeeze(strings.ToLower(name)) }} {
		free := map[string]int{}
		for i, name := range names {
			if !taken[i] {
				free[fold(name)] = i
			}
		}
		for n, c := range columns {
			if i, ok := free[fold(c.Name)]; ok && matches[n] < 0 && !taken[i] {
				matches[n], taken[i] = i, true
			}
		}
	}
	return matches
}

// bury keeps a removed entry as a comment if it has a description, comments or options. key is nil for a list's.
func (d *document) bury(key, value *yaml.Node) {
	entry := &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}
	if key != nil {
		entry = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
	}
	precious := get(value, "description") != nil || get(value, "use") != nil
	walk(entry, func(n *yaml.Node) {
		precious = precious || strings.Contains(n.HeadComment+n.LineComment+n.FootComment, "#")
	})
	if written, err := encode(entry); precious && err == nil {
		d.buried = append(d.buried, "# Dropped:\n#   "+strings.ReplaceAll(strings.TrimSpace(written), "\n", "\n#   ")+"\n")
	}
}

// finish gives the outcome its file, its status and, if something has changed, its text.
func (d *document) finish(outcome *Outcome) error {
	outcome.File, outcome.Status = d.path, New
	switch {
	case d.source != "" && len(d.changes) == 0:
		outcome.Status = Unchanged
		return nil
	case d.source != "":
		outcome.Status, outcome.Changes = Changed, d.changes
	}
	written, err := encode(d.file)
	if err != nil {
		return err
	}
	written += strings.Join(d.buried, "")
	written += d.lostComments(written)
	if _, err := mapping.ParseValue([]byte(written), diag.Pos{File: d.path}); err != nil {
		return fmt.Errorf("the new model could not be read back, so nothing was written: %w", err)
	}
	if d.crlf {
		written = strings.ReplaceAll(written, "\n", "\r\n")
	}
	outcome.text = []byte(written)
	return nil
}

var commentStart = regexp.MustCompile(`(^|[ \t])#`)

// lostComments gives the comments of the old text that the new one lacks. The library drops those in some odd places,
// and a removed field takes its own along.
func (d *document) lostComments(written string) (lost string) {
	meaning := func(source string) string {
		var n yaml.Node
		if err := yaml.Unmarshal([]byte(source), &n); err != nil {
			return err.Error()
		}
		return shown(&n)
	}
	offset := 0
	for line := range strings.Lines(d.source) {
		line = strings.TrimSuffix(line, "\n")
		for _, at := range commentStart.FindAllStringIndex(line, -1) {
			comment := strings.TrimSpace(line[at[0]:])
			// It is a comment, and not part of a value, if the file means the same without it.
			if !strings.Contains(written, comment) && meaning(d.source[:offset+at[0]]+d.source[offset+len(line):]) == meaning(d.source) {
				lost += comment + "\n"
				break
			}
		}
		offset += len(line) + 1
	}
	return lost
}
