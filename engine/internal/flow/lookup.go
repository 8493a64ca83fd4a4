package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Lookup is one way in which a lookup can fail for a row.
type Lookup struct {
	Name, Message string
	Pos           diag.Pos
	// Column is the flow's flag for it.
	Column string
	broken string
	// onlyRecycled means that it cannot befall a row in the run that reads it.
	onlyRecycled bool
}

// Lookups lists the failures that the flow's lookups can have.
func (f *Flow) Lookups() []Lookup {
	var lookups []Lookup
	// found holds for a row that a required lookup has a match for.
	found := map[*Input]string{}
	for i, in := range f.Inputs {
		if !in.IsLookup() {
			continue
		}
		add := func(name, message, broken string) {
			lookups = append(lookups, Lookup{Name: name + ":" + in.Spec.As, Pos: in.Spec.Pos, broken: broken,
				Message: "the lookup " + in.Spec.As + " finds " + message, Column: fmt.Sprint(HiddenPrefix, "lookup_", len(lookups)+1)})
		}
		matched, window := f.matched(in), " OVER (PARTITION BY "+identity(f.Inputs[:i])+")"
		several, multiplies := "more than one row", "min("+matched+")"+window+" <> max("+matched+")"+window
		if in.allVersions {
			several += "; the table is a history, so choose a version with as_of, or select the current one in `on`"
		}
		if in.Single {
			multiplies = "1 = 0"
		}
		if !f.matchesOnce(in) {
			add("lookup_unique", several, multiplies)
		}
		if !in.Join.Required && in.promised == "" {
			continue
		}
		// A row is not blamed again for a lookup that rests on one which has failed.
		missed := matched + " IS NULL"
		for _, earlier := range f.Inputs[:i] {
			if found[earlier] != "" && slices.ContainsFunc(in.onUses.fields, func(field *Field) bool { return field.Input == earlier }) {
				missed += " AND " + found[earlier]
			}
		}
		if !in.Join.Required {
			add("lookup_required", "no row"+in.unmatchedDespiteInference(), missed+" AND "+in.promised)
			continue
		}
		add("lookup_required", "no row", missed)
		found[in] = matched + " IS NOT NULL"
	}
	if terms := f.undecidable(); len(terms) > 0 {
		lookups = append(lookups, Lookup{Name: "recycle_filter", Pos: terms[0].pos, broken: f.held(), onlyRecycled: true, Column: HiddenPrefix + "lookup_0",
			Message: "the row has its match now, but `where` leaves it out with this run's variables and clock, " +
				"which may differ from those of the run that read it"})
	}
	return lookups
}

// matched is a column of a lookup that is NULL exactly where it has no match.
func (f *Flow) matched(in *Input) string {
	if in.pick != nil {
		return in.fullAlias() + "." + in.pick.rank
	}
	if in.Single || f.uniquelyPinned(in) {
		return f.pinned(in)[0].qualified()
	}
	return in.fullAlias() + "." + idColumn
}

// mayMultiply reports whether some lookup could have several matches, which takes a sort to find out.
func (f *Flow) mayMultiply() bool {
	return slices.ContainsFunc(f.Inputs, func(in *Input) bool { return in.IsLookup() && !in.Single && !f.matchesOnce(in) })
}

// Doubt is a lookup that has at most one match unless two of its rows share Columns, and overlap in time if it has Bounds.
type Doubt struct {
	Input           *Input
	Columns, Bounds []*Field
}

// Doubts lists the lookups that could have several matches, or nothing unless their own rows can settle that for all.
func (f *Flow) Doubts() []Doubt {
	var doubts []Doubt
	for _, in := range f.Inputs {
		if !in.IsLookup() || f.matchesOnce(in) {
			continue
		}
		if len(f.pinned(in)) == 0 || in.allVersions {
			return nil
		}
		doubts = append(doubts, Doubt{in, f.pinned(in), in.bounds})
	}
	return doubts
}

// matchesOnce reports whether a lookup cannot give a row two matches, whatever its table holds.
func (f *Flow) matchesOnce(in *Input) bool { return in.pick != nil || f.uniquelyPinned(in) }

// uniquelyPinned reports whether a lookup's condition pins down a unique constraint, so that it cannot have two matches.
func (f *Flow) uniquelyPinned(in *Input) bool {
	pinned := f.pinned(in)
	loose := func(name string) bool { return !slices.Contains(pinned, in.byName[name]) }
	if in.Spec.Journal != nil {
		return !slices.ContainsFunc(f.feedOf(in.Spec).Key, loose)
	}
	return in.Table != nil && in.Table.Plain &&
		slices.ContainsFunc(in.Table.Uniques, func(unique dialect.Unique) bool { return !slices.ContainsFunc(unique.Columns, loose) })
}

// pinned lists the columns of a lookup that its condition sets equal to another input's, if it is plain enough to be sure.
func (f *Flow) pinned(in *Input) []*Field {
	tokens := sqltext.Tokens(in.givenOn)
	if slices.ContainsFunc(tokens, func(t sqltext.Token) bool {
		return slices.ContainsFunc([]string{"or", "(", "[", "{", "between", "case"}, t.Is)
	}) {
		return nil
	}
	field := func(reference []sqltext.Token) *Field {
		if source := (scope{inputs: f.Inputs}).input(reference[0].Text); source != nil && reference[1].Is(".") {
			spelled := in.givenOn[reference[2].Start:reference[2].End]
			if i := slices.IndexFunc(source.Fields, func(field *Field) bool { return f.staging.Ident(field.Name) == spelled }); i >= 0 {
				return source.Fields[i]
			}
		}
		return nil
	}
	var pinned []*Field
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
			joins := own != nil && other != nil && own.Input == in && other.Input != in
			sameType := joins && own.Type.Kind == other.Type.Kind && own.Type.Spelling == other.Type.Spelling
			if sameType && (!in.inDatabase() || dialect.Widens(own.Origin, own.Type)) {
				pinned = append(pinned, own)
			}
		}
		tokens = tokens[min(end+1, len(tokens)):]
	}
	return pinned
}

// identity lists the columns that tell joined rows apart, had no lookup multiplied them.
func identity(inputs []*Input) string {
	var ids []string
	for _, in := range inputs {
		if !in.IsLookup() {
			ids = append(ids, in.fullAlias()+"."+idColumn)
		}
	}
	return strings.Join(ids, ", ")
}

// KeyReadsLookup reports whether the key may take a value from a lookup, and so be arbitrary where that finds several rows.
func (f *Flow) KeyReadsLookup() bool {
	return slices.ContainsFunc(f.Key, func(c *Column) bool { return c.uses.readsLookup() })
}

// GuardsLookups reports whether a broken lookup has to stop the mapping. Where rows are computed from other rows,
// rejecting one would leave a wrong total. Where a lookup's values are unnested, a missing match leaves no row to reject.
func (f *Flow) GuardsLookups() bool {
	return f.Aggregates() || slices.ContainsFunc(f.Columns, func(c *Column) bool { return c.multiplies && c.uses.readsLookup() })
}

// Violations is a query with one row for each joined row that a lookup fails for.
func (f *Flow) Violations(lookup Lookup, staged Staged) string {
	sources := f.sources(f.Inputs, staged, true)
	return "SELECT 1 AS one FROM (SELECT " + flag(lookup.broken) + " AS broken" + sources + where(f.filtered(false).where) + ") j WHERE broken = 1"
}
