package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// Lookup is one way in which a lookup can fail for a row.
type Lookup struct {
	Name, Message string
	Pos           diag.Pos
	// Column is the flow's flag for it.
	Column string
	broken string
}

// Lookups lists the failures that the flow's lookups can have.
func (f *Flow) Lookups() []Lookup {
	var lookups []Lookup
	for i, in := range f.Inputs {
		if !in.IsLookup() {
			continue
		}
		add := func(name, message, broken string) {
			lookups = append(lookups, Lookup{Name: name + ":" + in.Spec.As, Pos: in.Spec.Pos, broken: broken,
				Message: "the lookup " + in.Spec.As + " finds " + message, Column: fmt.Sprint(HiddenPrefix, "lookup_", len(lookups)+1)})
		}
		id, window := in.alias()+"."+idColumn, " OVER (PARTITION BY "+identity(f.Inputs[:i])+")"
		several, matched := "more than one row", id
		if in.allVersions {
			several += "; the table is a history, so pick a version with as_of, or the open one in `on`"
		}
		if key := f.uniqueMatch(in); key != "" {
			matched = in.alias() + "." + f.staging.Ident(key)
		} else {
			add("lookup_unique", several, "min("+id+")"+window+" <> max("+id+")"+window)
		}
		if in.Join.Required {
			add("lookup_required", "no row", matched+" IS NULL")
		}
	}
	return lookups
}

// mayMultiply reports whether some lookup could have several matches, which takes a sort to find out.
func (f *Flow) mayMultiply() bool {
	return slices.ContainsFunc(f.Inputs, func(in *Input) bool { return in.IsLookup() && f.uniqueMatch(in) == "" })
}

// uniqueMatch names a column of a unique constraint that a lookup's condition pins down, so that it cannot have two
// matches. It is "" unless the condition is plain enough to be sure.
func (f *Flow) uniqueMatch(in *Input) string {
	tokens := sqltext.Tokens(in.on)
	if in.Table == nil || !in.Table.Plain || slices.ContainsFunc(tokens, func(t sqltext.Token) bool {
		return slices.ContainsFunc([]string{"or", "(", "between", "case"}, t.Is)
	}) {
		return ""
	}
	field := func(reference []sqltext.Token) *Field {
		if source := (scope{inputs: f.Inputs}).input(reference[0].Text); source != nil && reference[1].Is(".") {
			spelled := in.on[reference[2].Start:reference[2].End]
			if i := slices.IndexFunc(source.Fields, func(field *Field) bool { return f.staging.Ident(field.Name) == spelled }); i >= 0 {
				return source.Fields[i]
			}
		}
		return nil
	}
	var pinned []string
	for len(tokens) > 0 {
		end := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("and") })
		if end < 0 {
			end = len(tokens)
		}
		if term := tokens[:end]; len(term) == 7 && term[3].Is("=") {
			own, other := field(term[:3]), field(term[4:])
			if own != nil && own.Input != in {
				own, other = other, own
			}
			// Under another type's equality, two different values could both match.
			if own != nil && other != nil && own.Input == in && other.Input != in && own.Type.Kind == other.Type.Kind &&
				own.Type.Spelling == other.Type.Spelling && dialect.Widens(own.Origin, own.Type) {
				pinned = append(pinned, own.Name)
			}
		}
		tokens = tokens[min(end+1, len(tokens)):]
	}
	for _, unique := range in.Table.Uniques {
		if !slices.ContainsFunc(unique.Columns, func(name string) bool { return !slices.Contains(pinned, name) }) {
			return unique.Columns[0]
		}
	}
	return ""
}

// identity lists the columns that tell joined rows apart, had no lookup multiplied them.
func identity(inputs []*Input) string {
	var ids []string
	for _, in := range inputs {
		if !in.IsLookup() {
			ids = append(ids, in.alias()+"."+idColumn)
		}
	}
	return strings.Join(ids, ", ")
}

// GuardsLookups reports whether a broken lookup has to stop the mapping. Where rows are computed from other rows,
// rejecting one would leave a wrong total.
func (f *Flow) GuardsLookups() bool { return f.Aggregates() || f.Windowed() }

// Violations is a query with one row for each joined row that a lookup fails for.
func (f *Flow) Violations(lookup Lookup, staged Staged) string {
	sources := from(f.Inputs, func(in *Input) string { return in.rows(staged, true) })
	return "SELECT 1 AS one FROM (SELECT " + flag(lookup.broken) + " AS broken" + sources + where(f.where) + ") j WHERE broken = 1"
}

// Kept is a source column that a rejected row is remembered by.
type Kept struct {
	Name  string
	Field *Field
}

// Kept lists the columns of every input but the lookups, which are what recycling runs again.
func (f *Flow) Kept() []Kept {
	var kept []Kept
	for _, in := range f.Inputs {
		if in.IsLookup() {
			continue
		}
		prefix := HiddenPrefix + "."
		if in.Join != nil {
			prefix = HiddenPrefix + in.Spec.As + "."
		}
		for _, field := range in.Used() {
			kept = append(kept, Kept{Name: dialect.Shorten(f.home, dialect.Shorten(f.staging, strings.ToLower(prefix+field.Name))), Field: field})
		}
	}
	return kept
}

// waitingSources is a FROM clause in which remembered rows stand in for the sources, and the lookups are live.
func (f *Flow) waitingSources(shape Shape) string {
	items := map[*Input]string{}
	for _, kept := range f.Kept() {
		items[kept.Field.Input] += f.staging.Cast(f.staging.Ident(kept.Name), kept.Field.Type) + " AS " + f.staging.Ident(kept.Field.Name) + ", "
	}
	var text string
	for _, in := range f.Inputs {
		remembered := "(SELECT " + items[in] + RecycledColumn + ", " + RowColumn + " AS " + idColumn + " FROM " + shape.Waiting + " w) " + in.alias()
		switch {
		case in.Join == nil:
			text = "\nFROM " + remembered
		case in.IsLookup():
			text += "\nLEFT JOIN " + in.rows(shape.Staged, true) + " " + in.alias() + " ON " + in.on
		default:
			text += "\nJOIN " + remembered + " ON " + in.alias() + "." + idColumn + " = " + f.Inputs[0].alias() + "." + idColumn
		}
	}
	return text
}
