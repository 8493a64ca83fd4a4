package module

import (
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/templating"
	"github.com/kmrun/kmrun/internal/diag"
)

// variantMark stands between a fragment's name and a database's, in the template name of its variant for that database.
const variantMark = " dialect="

// variants lists the template names that a fragment's variants would have.
func variants(name string, dialects []string) []string {
	names := make([]string, len(dialects))
	for i, d := range dialects {
		names[i] = name + variantMark + d
	}
	return names
}

// addFragment defines a fragment, or with dialect= its variant for some databases.
func (m *Module) addFragment(s *templating.Section, start diag.Pos) error {
	var attributes Step
	for _, word := range s.Words[1:] {
		if !strings.HasPrefix(word.Text, "dialect=") {
			return diag.Invalidf(word.Pos, "the only attribute that a fragment can have is dialect=")
		}
		if err := attributes.set(mapping.Name(word)); err != nil {
			return err
		}
	}
	names := []string{s.Words[0].Text}
	if len(attributes.Dialects) > 0 {
		names = variants(names[0], attributes.Dialects)
	}
	for _, name := range names {
		if m.templates[name] != nil {
			return diag.Invalidf(s.Pos, "there are two fragments named %q", name)
		}
		m.written[name] = s.Written()
		if err := m.addTemplate(name, strings.TrimRight(s.Body(), " \t\n"), start); err != nil {
			return err
		}
	}
	return nil
}

// fragments lists the names that include takes on every database.
func (m *Module) fragments() []string {
	return slices.DeleteFunc(keys(m.written), func(name string) bool { return strings.Contains(name, variantMark) })
}

// over lays m's templates over those of base. As with steps, a fragment for all databases replaces every variant too.
func (m *Module) over(base *Module) (map[string]*lazyTemplate, map[string]Written) {
	templates, written := overlay(base.templates, nil), overlay(base.written, nil)
	for name := range base.written {
		if plain, _, isVariant := strings.Cut(name, variantMark); isVariant && m.templates[plain] != nil {
			delete(templates, name)
			delete(written, name)
		}
	}
	maps.Copy(templates, m.templates)
	maps.Copy(written, m.written)
	return templates, written
}
