package module

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/mapping"
)

// Option is a setting that a mapping can give a KM.
type Option struct {
	Name    string
	Type    string
	Default mapping.Value
	// JournalDefault, if set, is the default for a mapping that reads a journal.
	JournalDefault mapping.Value
	Values         []string // the choices of an enum
	Required       bool
	Help           string
}

var optionTypes = []string{"bool", "int", "string", "name", "enum", "timestamp", "limit", "column", "condition", "list", "map", "groups"}

// kindOptions come with a kind, because the engine acts on them.
var kindOptions = map[Kind][]Option{
	Integrate: {
		{Name: "allow_empty", Type: "bool", Help: "Let an empty flow empty or close a filled target"},
		{Name: "max_deletes", Type: "limit", Help: "How many keys one run may remove; by default half of them, or 100 if that is more"},
	},
	Check: {
		{Name: "max_errors", Type: "limit", Default: mapping.Value{Kind: mapping.Number, Text: "0"}, Help: "How many rows may be rejected before the mapping fails"},
		{Name: "recycle", Type: "bool", Help: "Try rejected rows again in later runs"},
		{Name: "keep_days", Type: "int", Default: mapping.Value{Kind: mapping.Number, Text: "90"}, Help: "How long rejects stay in the error table"},
	},
}

func parseOptions(v mapping.Value) ([]Option, error) {
	if v.Kind != mapping.Map && v.Kind != mapping.Null {
		return nil, diag.Invalidf(v.Pos, "options is a map").WithHint("write NAME: {type: bool, default: false, help: ...}")
	}
	var options []Option
	var errs diag.List
	for _, entry := range v.Fields {
		option := Option{Name: entry.Name.Text}
		typePos := entry.Value.Pos
		for _, field := range entry.Value.Fields {
			switch field.Name.Text {
			case "type":
				option.Type, typePos = field.Value.Text, field.Value.Pos
			case "default":
				option.Default = field.Value
			case "journal_default":
				option.JournalDefault = field.Value
			case "required":
				option.Required = field.Value.Text == "true"
			case "help":
				option.Help = field.Value.Text
			case "values":
				for _, item := range items(field.Value) {
					option.Values = append(option.Values, item.Text)
				}
			default:
				errs.Add(diag.Unknown(field.Name.Pos, "field", field.Name.Text, []string{"type", "default", "journal_default", "required", "help", "values"}))
			}
		}
		switch {
		case !namePattern.MatchString(option.Name) || option.Name == "use":
			errs.Add(diag.Invalidf(entry.Name.Pos, "%q cannot name an option", option.Name).WithHint("use letters, digits and underscores, and any word but `use`"))
		case !slices.Contains(optionTypes, option.Type):
			errs.Add(diag.Unknown(typePos, "option type", option.Type, optionTypes))
		case option.Type == "enum" && len(option.Values) == 0:
			errs.Add(diag.Invalidf(typePos, "an enum needs its choices").WithHint("add values: [a, b]"))
		default:
			for _, value := range []mapping.Value{option.Default, option.JournalDefault} {
				_, err := option.convert(value)
				errs.Add(err)
			}
		}
		options = append(options, option)
	}
	return options, errs.Err()
}

// Options are what a template reads as .Options. A value's Go type follows the option's type; an unset one is false
// in an if.
type Options map[string]any

// Reference is the value of a column or condition option until the flow that it speaks of is known.
type Reference struct {
	Condition bool
	Text      string
	Pos       diag.Pos
}

func (r Reference) String() string { return r.Text }

// Bind checks the options that a mapping gives, and adds the defaults.
func (m *Module) Bind(use mapping.Use) (Options, error) {
	var errs diag.List
	given := map[string]mapping.Value{}
	names := make([]string, len(m.Options))
	for i, option := range m.Options {
		names[i] = option.Name
	}
	for _, field := range use.Options {
		if !slices.Contains(names, field.Name.Text) {
			errs.Add(diag.Unknown(field.Name.Pos, "option of "+m.Title(), field.Name.Text, names))
		}
		given[field.Name.Text] = field.Value
	}
	options := make(Options, len(m.Options))
	for _, option := range m.Options {
		value, set := given[option.Name]
		if !set {
			value = option.Default
		}
		if option.Required && value.Kind == mapping.Null {
			errs.Add(diag.Invalidf(use.Name.Pos, "%s needs the option %s", m.Title(), option.Name).WithHint("%s", option.Help))
		}
		var err error
		options[option.Name], err = option.convert(value)
		errs.Add(err)
	}
	return options, errs.Err()
}

// ForJournal adds the defaults that differ for a mapping that reads a journal.
func (m *Module) ForJournal(use mapping.Use) mapping.Use {
	var defaults []mapping.Field
	for _, option := range m.Options {
		if option.JournalDefault.Kind != mapping.Null {
			defaults = append(defaults, mapping.Field{Name: mapping.Name{Text: option.Name}, Value: option.JournalDefault})
		}
	}
	use.Options = append(defaults, use.Options...)
	return use
}

// Clone returns a copy whose entries can be replaced.
func (o Options) Clone() Options { return maps.Clone(o) }

// Bool reads a bool option.
func (o Options) Bool(name string) bool { return option[bool](o, name) }

// Int reads an int option.
func (o Options) Int(name string) int64 { return option[int64](o, name) }

// Limit reads a limit option, which is nil when unset.
func (o Options) Limit(name string) *Limit { return option[*Limit](o, name) }

func option[T any](o Options, name string) T {
	value, _ := o[name].(T)
	return value
}

func (o Option) convert(v mapping.Value) (any, error) {
	wrong := func(want string) error { return diag.Invalidf(v.Pos, "option %s takes %s", o.Name, want) }
	unset := v.Kind == mapping.Null
	switch o.Type {
	case "list":
		list := []string{}
		for _, item := range items(v) {
			if item.Kind == mapping.List || item.Kind == mapping.Map {
				return nil, wrong("a list of plain values")
			}
			list = append(list, item.Text)
		}
		return list, nil
	case "map":
		return o.convertMap(v)
	case "groups":
		return o.convertGroups(v)
	}
	if v.Kind == mapping.List || v.Kind == mapping.Map {
		return nil, wrong("one value")
	}
	switch o.Type {
	case "bool":
		if !unset && v.Kind != mapping.Bool {
			return nil, wrong("true or false")
		}
		return v.Text == "true", nil
	case "int":
		n, err := strconv.ParseInt(v.Text, 10, 64)
		if !unset && err != nil {
			return nil, wrong("a whole number")
		}
		return n, nil
	}
	if unset || o.Type == "name" && v.Kind == mapping.Bool && v.Text == "false" {
		return "", nil
	}
	switch o.Type {
	case "name":
		if v.Kind != mapping.String {
			return nil, wrong("a name, or false for none")
		}
	case "enum":
		if !slices.Contains(o.Values, v.Text) {
			return nil, diag.Unknown(v.Pos, "value of "+o.Name, v.Text, o.Values)
		}
	case "timestamp":
		if text, ok := canonicalTime(v.Text); ok {
			return text, nil
		}
		return nil, wrong("a date or a time, such as 2026-01-31 or 2026-01-31T08:00:00Z")
	case "limit":
		if limit, ok := parseLimit(v.Text); ok {
			return limit, nil
		}
		return nil, wrong("a count, a percentage such as 1%, or unlimited")
	case "column", "condition":
		return Reference{Condition: o.Type == "condition", Text: v.Text, Pos: v.Pos}, nil
	}
	return v.Text, nil
}

// Entries is the value of a map option that is set. It is a pointer in Options so that an empty map counts as set.
type Entries struct {
	Values map[string]string
}

func (o Option) convertMap(v mapping.Value) (any, error) {
	if v.Kind == mapping.Null || v.Kind == mapping.Bool && v.Text == "false" {
		return "", nil
	}
	plain := !slices.ContainsFunc(v.Fields, func(f mapping.Field) bool { return f.Value.Kind == mapping.List || f.Value.Kind == mapping.Map })
	if v.Kind != mapping.Bool && v.Kind != mapping.Map || !plain {
		return nil, diag.Invalidf(v.Pos, "option %s takes true, false or a map of plain values", o.Name)
	}
	entries := &Entries{Values: map[string]string{}}
	for _, field := range v.Fields {
		if field.Value.Kind != mapping.Null {
			entries.Values[field.Name.Text] = field.Value.Text
		}
	}
	return entries, nil
}

// TimeLayout spells an instant in UTC so that every database reads it, into a type with or without a zone.
const TimeLayout = "2006-01-02 15:04:05.999999"

func canonicalTime(text string) (string, bool) {
	if text == "infinity" || text == "-infinity" {
		return text, true
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z07"} {
		if t, err := time.Parse(layout, strings.Replace(text, "T", " ", 1)); err == nil {
			return t.UTC().Format(TimeLayout), true
		}
	}
	return "", false
}
