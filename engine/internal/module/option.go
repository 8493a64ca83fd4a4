package module

import (
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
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

const maxOptions = 200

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
		return nil, diag.Invalidf(v.Pos, "`options` must be a map").WithHint("write NAME: {type: bool, default: false, help: ...}")
	}
	if len(v.Fields) > maxOptions {
		return nil, diag.Invalidf(v.Pos, "a KM declares at most %d options", maxOptions)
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
				if field.Value.Kind != mapping.Bool {
					errs.Add(diag.Invalidf(field.Value.Pos, "required must be true or false"))
				}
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
			errs.Add(diag.Invalidf(entry.Name.Pos, "%q cannot be an option's name", option.Name).
				WithHint("use letters, digits and underscores; the name `use` is reserved"))
		case !slices.Contains(optionTypes, option.Type):
			errs.Add(diag.Unknown(typePos, "option type", option.Type, optionTypes))
		case option.Type == "enum" && len(option.Values) == 0:
			errs.Add(diag.Invalidf(typePos, "an option of type enum needs a list of values").WithHint("add values: [a, b]"))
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

func (m *Module) optionNames() []string {
	names := make([]string, len(m.Options))
	for i, option := range m.Options {
		names[i] = option.Name
	}
	return names
}

// Bind checks the options that a mapping gives, and adds the defaults.
func (m *Module) Bind(use mapping.Use) (Options, error) {
	var errs diag.List
	given := map[string]mapping.Value{}
	names := m.optionNames()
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
