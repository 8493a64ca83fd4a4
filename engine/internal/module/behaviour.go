package module

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	quotedName     = regexp.MustCompile("[\"`](\\w+)[\"`]")
	computedName   = regexp.MustCompile("include [^\"`]")
	fieldName      = regexp.MustCompile(`\.([a-z_]\w*)`)
	lineBoundaries = regexp.MustCompile(`\s*\n\s*`)
)

// walk visits the parts of the KM's header and its steps, each followed by the templates that it is the first to reach.
// A part has a label and no template. Any quoted name in a template counts as an include.
func (m *Module) walk(visit func(template, text string)) {
	reached := map[string]bool{}
	var reach func(templates ...string)
	reach = func(templates ...string) {
		for _, template := range templates {
			if m.templates[template] == nil || reached[template] {
				continue
			}
			reached[template] = true
			tree, err := m.templates[template].tree()
			if err != nil { // rendering reports it
				continue
			}
			text := tree.Root.String()
			visit(template, text)
			reach(variants(template, attributeValues["dialect"])...)
			for _, match := range quotedName.FindAllStringSubmatch(text, -1) {
				reach(match[1])
			}
			if computedName.MatchString(text) {
				reach(m.fragments()...)
			}
		}
	}
	for _, field := range keys(m.declared) {
		visit("", field)
		reach(m.declared[field].text)
		for _, record := range m.declared[field].records {
			for _, name := range keys(record.templates) {
				visit("", name)
				reach(record.templates[name])
			}
		}
	}
	for _, step := range m.Steps {
		visit("", step.Name+" "+step.Attributes)
		reach(step.template, step.Stdin)
		reach(step.If...)
	}
}

// Behaviour spells out all that decides what the KM does: its options, header, steps and the fragments that those can
// reach. Comments, help texts and places are left out.
func (m *Module) Behaviour() string {
	parts := []string{fmt.Sprint(m.Requires)}
	for _, o := range m.Options {
		parts = append(parts, fmt.Sprint(o.Name, " ", o.Type, " ", o.Default.Canonical(), o.JournalDefault.Canonical(), o.Values, o.Required))
	}
	m.walk(func(template, text string) {
		if strings.Contains(template, variantMark) {
			parts = append(parts, template)
		}
		parts = append(parts, strings.TrimSpace(lineBoundaries.ReplaceAllString(text, "\n")))
	})
	return strings.Join(parts, "\x00")
}

// Fragments are those that the KM can reach, its own and shared ones, in the order of their first use.
func (m *Module) Fragments() []Written {
	var fragments []Written
	m.walk(func(template, _ string) {
		if fragment, ok := m.written[template]; ok && !slices.Contains(fragments, fragment) {
			fragments = append(fragments, fragment)
		}
	})
	return fragments
}

// Placeholders is a row with the value <NAME> for every column that the KM's templates could read. It stands in for a
// query's result, so that a step can be shown before anything has run.
func (m *Module) Placeholders() Row {
	row := Row{}
	m.walk(func(_, text string) {
		for _, match := range fieldName.FindAllStringSubmatch(text, -1) {
			row[match[1]] = "<" + match[1] + ">"
		}
	})
	return row
}
