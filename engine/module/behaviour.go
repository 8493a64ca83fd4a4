package module

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	quotedName     = regexp.MustCompile("[\"`](\\w+)[\"`]")
	computedName   = regexp.MustCompile("include [^\"`]")
	lineBoundaries = regexp.MustCompile(`\s*\n\s*`)
)

// Behaviour spells out all that decides what the KM does: its options, header, steps and the fragments that those can
// reach. Comments, help texts and places are left out.
func (m *Module) Behaviour() string {
	parts := []string{fmt.Sprint(m.Requires)}
	reached := map[string]bool{}
	var add func(template string)
	add = func(template string) {
		tree := m.templates[template]
		if tree == nil || reached[template] {
			return
		}
		text := strings.TrimSpace(lineBoundaries.ReplaceAllString(tree.Root.String(), "\n"))
		reached[template], parts = true, append(parts, text)
		for _, match := range quotedName.FindAllStringSubmatch(text, -1) {
			add(match[1])
		}
		if computedName.MatchString(text) {
			for _, fragment := range m.fragments() {
				add(fragment)
			}
		}
	}
	for _, o := range m.Options {
		parts = append(parts, fmt.Sprint(o.Name, " ", o.Type, " ", o.Default.Canonical(), o.JournalDefault.Canonical(), o.Values, o.Required))
	}
	for _, field := range slices.Sorted(maps.Keys(m.declared)) {
		parts = append(parts, field)
		add(m.declared[field].text)
		for _, record := range m.declared[field].records {
			for _, name := range keys(record) {
				parts = append(parts, name)
				add(record[name])
			}
		}
	}
	for _, step := range m.Steps {
		parts = append(parts, step.Name, step.Attributes)
		add(step.template)
		for _, condition := range step.If {
			add(condition)
		}
	}
	return strings.Join(parts, "\x00")
}
