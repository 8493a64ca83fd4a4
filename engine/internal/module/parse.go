package module

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/templating"
	"github.com/kmrun/kmrun/internal/diag"
)

const maxSteps, maxAttributes = 1000, 20

var (
	headerPattern = regexp.MustCompile(`(?s)\A\s*/\*[ \t]*km[ \t]*\n(.*?\n)??[ \t]*\*/`)
	namePattern   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	partPattern   = regexp.MustCompile(`^\w[\w-]*/\w[\w-]*$`)
	// modifiesPattern has a prefix for each kind of table, so that a misspelt state table cannot pass for a work table.
	modifiesPattern = regexp.MustCompile(`^(target|(state|work):\w+)$`)
	// swallowing finds a comment that a trim marker would join the next line onto.
	swallowing = regexp.MustCompile(`--[^\n'"}]*(\n\s*\{\{-|\{\{[^\n]*-\}\}[ \t]*\n)`)
)

// parseFile reads one file and the parts that it imports, leaving its inheritance unresolved.
func parseFile(kind Kind, name string, from file, findPart func(mapping.Name) (file, error)) (*Module, error) {
	m := &Module{Kind: kind, Name: name, File: from.path, BuiltIn: from.builtIn, Source: from.text,
		declared: map[string]declaration{}, templates: map[string]*lazyTemplate{}, written: map[string]Written{}}
	var errs diag.List
	text, line := from.text, 1
	if at := headerPattern.FindStringSubmatchIndex(text); at != nil {
		if at[2] >= 0 {
			start := diag.Pos{File: m.File, Line: 1 + strings.Count(text[:at[2]], "\n"), Col: 1}
			errs.Add(m.parseHeader(text[at[2]:at[3]], start))
		}
		line += strings.Count(text[:at[1]], "\n")
		text = text[at[1]:]
	}
	sections, err := split(text, diag.Pos{File: m.File, Line: line})
	errs.Add(err)
	for _, s := range sections {
		if s.Kind == "import" {
			errs.Add(m.addPart(s, findPart))
		} else {
			errs.Add(m.addSection(s))
		}
	}
	return m, errs.Err()
}

// Written is a step or a fragment as its file has it.
type Written = templating.Written

func split(text string, pos diag.Pos) ([]*templating.Section, error) {
	sections, stray := templating.Split(text, pos)
	if stray != nil {
		return nil, diag.Invalidf(*stray, "this text belongs to no step").
			WithHint("a KM starts with a header between a line `/* km` and a line `*/`, and each statement follows a line `-- step: NAME`")
	}
	return sections, nil
}

// addPart puts the steps and fragments of another file in the place of an import.
func (m *Module) addPart(s *templating.Section, find func(mapping.Name) (file, error)) error {
	if len(s.Words) != 1 || !partPattern.MatchString(s.Words[0].Text) || s.HasSQL() {
		return diag.Invalidf(s.Pos, "an import must be a single line that names the file to import").
			WithHint("write `-- import: FOLDER/NAME` for the file km/%s/FOLDER/NAME.sql", m.Kind)
	}
	part, err := find(mapping.Name(s.Words[0]))
	switch {
	case err != nil:
		return err
	case slices.Contains(m.parts, part) || len(m.parts) == maxParts:
		return diag.Invalidf(s.Pos, "a KM can import up to %d files, and each only once", maxParts)
	}
	m.parts = append(m.parts, part)
	sections, err := split(part.text, diag.Pos{File: part.path, Line: 1})
	var errs diag.List
	errs.Add(err)
	for _, s := range sections {
		if s.Kind == "import" {
			return diag.Invalidf(s.Pos, "an imported file cannot import another").WithHint("move this line to the KM's own file")
		}
		errs.Add(m.addSection(s))
	}
	return errs.Err()
}

func (m *Module) addSection(s *templating.Section) error {
	if len(s.Words) == 0 || !namePattern.MatchString(s.Words[0].Text) {
		return diag.Invalidf(s.Pos, "this %s has no name", s.Kind).WithHint("write `-- %s: NAME`, in letters, digits and underscores", s.Kind)
	}
	name, body := s.Words[0].Text, s.Body()
	if at := findSwallowing(body); at != nil {
		pos := diag.Pos{File: s.Pos.File, Line: s.Pos.Line + 1 + strings.Count(body[:at[0]], "\n")}
		return diag.Invalidf(pos, "a trim marker ({{- or -}}) would pull the next line's SQL into this comment").WithHint("put the comment on a line of its own")
	}
	m.readsMissing = m.readsMissing || strings.Contains(body, ".Missing")
	m.digests = m.digests || strings.Contains(body, "digest") && callsDigest.MatchString(body)
	start := diag.Pos{File: s.Pos.File, Line: s.Pos.Line + 1}
	if s.Kind == "fragment" {
		return m.addFragment(s, start)
	}
	if len(s.Words) > 1+maxAttributes {
		return diag.Invalidf(s.Pos, "step %s has more than %d attributes", name, maxAttributes).WithHint("put its SQL on the lines below")
	}
	if len(m.Steps) == maxSteps {
		return m.tooManySteps()
	}
	step := &Step{Written: s.Written(), Phase: Apply, template: s.Pos.String()}
	if m.Kind == Check {
		step.Phase = Checks
	}
	var errs diag.List
	for _, word := range s.Words[1:] {
		errs.Add(cmp.Or(step.set(mapping.Name(word)), m.Kind.checkAttribute(mapping.Name(word))))
	}
	errs.Add(step.validate())
	if len(errs) == 0 {
		errs.Add(m.Kind.checkCombination(step))
	}
	if slices.ContainsFunc(m.Steps, step.clashes) {
		errs.Add(diag.Invalidf(s.Pos, "there are two steps named %q", name).WithHint("rename one, or give each its own dialect="))
	}
	errs.Add(m.addTemplate(step.template, body, start))
	m.Steps = append(m.Steps, step)
	return errs.Err()
}

func findSwallowing(body string) []int {
	if !strings.Contains(body, "--") {
		return nil
	}
	return swallowing.FindStringIndex(body)
}

func (m *Module) tooManySteps() error {
	return diag.Invalidf(diag.Pos{File: m.File}, "a KM can have at most %d steps, including those that it inherits", maxSteps).WithHint("repeat one step with each=")
}

// clashes reports whether two steps have one name without being variants for different databases.
func (s *Step) clashes(other *Step) bool {
	shared := slices.ContainsFunc(s.Dialects, func(d string) bool { return slices.Contains(other.Dialects, d) })
	return s.Name == other.Name && (shared || len(s.Dialects)+len(other.Dialects) == 0)
}

var attributeValues = map[string][]string{
	"phase":   {string(Prepare), string(Infer), string(Probe), string(Checks), string(Apply), string(Publish), string(Cleanup)},
	"on":      {"source", "staging", "target"},
	"counts":  Counters,
	"action":  slices.Concat(kindTakes[Journalize]["action"], kindTakes[Service]["action"]),
	"dialect": {"duckdb", "mysql", "oracle", "postgres", "trino"},
}

// set applies one attribute, such as phase=prepare or optional.
func (s *Step) set(word mapping.Name) error {
	flags := map[string]*bool{"assert": &s.Assert, "note": &s.Note, "optional": &s.Optional, "skip": &s.skip, "run": &s.Run}
	texts := map[string]*string{
		"phase": (*string)(&s.Phase), "on": &s.On, "each": &s.Each, "into": &s.Into, "create": &s.Create,
		"pipe": &s.Pipe, "counts": &s.Counts, "before": &s.before, "after": &s.after, "stdin": &s.Stdin, "if_rows": &s.IfRows,
	}
	lists := map[string]*[]string{"dialect": &s.Dialects, "action": &s.Actions, "replaces": &s.replaces}
	if known, err := s.setLocal(word); known {
		return err
	}
	key, value, hasValue := strings.Cut(word.Text, "=")
	if flag := flags[key]; flag != nil {
		if hasValue {
			return diag.Invalidf(word.Pos, "%s takes no value", key)
		}
		*flag = true
		return nil
	}
	values := []string{value}
	switch {
	case key == "when":
		s.options = append(s.options, value)
	case key == "if":
		values = s.setConditions(strings.Split(value, ","))
	case key == "modifies":
		s.Modifies = value
		if !modifiesPattern.MatchString(value) {
			return diag.Invalidf(word.Pos, "modifies needs a table").WithHint("write modifies=target, modifies=state:NAME or modifies=work:NAME")
		}
		return nil
	case texts[key] != nil:
		*texts[key] = value
	case lists[key] != nil:
		values = strings.Split(value, ",")
		*lists[key] = values
	default:
		return diag.Unknown(word.Pos, "step attribute", key, slices.Concat(keys(flags), keys(texts), keys(lists), []string{"exits", "if", "modifies", "read", "when", "write"}))
	}
	for _, value := range values {
		if valid := attributeValues[key]; valid != nil && !slices.Contains(valid, value) {
			return diag.Unknown(word.Pos, key, value, valid)
		}
		if !namePattern.MatchString(value) {
			return diag.Invalidf(word.Pos, "%s needs a name", key).WithHint("write %s=NAME", key)
		}
	}
	return nil
}

// setConditions sorts the conditions of if= into options and fragments, and gives their names.
func (s *Step) setConditions(conditions []string) (names []string) {
	for _, condition := range conditions {
		name, isOption := strings.CutPrefix(condition, "option:")
		names = append(names, name)
		if isOption {
			s.options = append(s.options, name)
		} else {
			s.If = append(s.If, name)
		}
	}
	return names
}

func (s *Step) validate() error {
	uses := 0
	for _, used := range []bool{s.Into != "", s.Create != "", s.Pipe != "" && s.Write == "", s.Assert, s.Note, s.Counts == "query"} {
		if used {
			uses++
		}
	}
	switch {
	case uses > 1:
		return diag.Invalidf(s.Pos, "step %s can have only one of into, create, pipe, assert, note and counts=query", s.Name)
	case s.Optional && len(s.Actions) == 0 && (s.Phase == Apply || s.Phase == Probe):
		return diag.Invalidf(s.Pos, "step %s cannot be optional, since a failure ends its transaction", s.Name).
			WithHint("give it phase=prepare, publish or cleanup")
	case s.IfRows != "" && (s.Create+s.Pipe != "" || s.IsLocal()):
		return diag.Invalidf(s.Pos, "step %s cannot combine if_rows with create, pipe, write, read or run", s.Name).
			WithHint("keep the query's result with into= in an earlier step, and test it with if=")
	case s.Modifies != "" && (s.Create+s.Pipe != "" || s.IsLocal()):
		return diag.Invalidf(s.Pos, "step %s cannot combine modifies with create, pipe, write, read or run", s.Name).WithHint("remove modifies")
	case s.before != "" && s.after != "":
		return diag.Invalidf(s.Pos, "step %s has both before and after", s.Name)
	}
	return s.validateLocal()
}

// Title is how messages name the kind.
func (k Kind) Title() string { return strings.ToUpper(string(k)) }

func keys[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))
}

func templateName(pos diag.Pos) string { return "header " + pos.String() }

var callsDigest = regexp.MustCompile(`\{\{[^}]*\bdigest\s`)
