package flow

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// undecidedColumn is set for a rejected row that the filter could not judge, because a required lookup had no match. It
// holds a hash of the variables and the clock under which the row was read.
const undecidedColumn = HiddenPrefix + "undecided"

// filter is a `where`, as the terms that AND joins. A row that lacks a lookup's match, or that is recycled in a later run,
// has to pass only some of them.
type filter []term

type term struct {
	sql  string
	uses *usage
	pos  diag.Pos
}

// bindFilter binds a `where` as a whole, and term by term.
func (b *binder) bindFilter(connection string, sql mapping.SQL, names scope) (string, filter) {
	known := len(b.errs)
	whole := b.expression(connection, sql, names)
	if len(b.errs) > known {
		return whole, nil
	}
	var terms filter
	for _, text := range conjuncts(sql) {
		part := sql
		part.Text, names.uses = text, b.track(connection)
		terms = append(terms, term{b.expression(connection, part, names), names.uses, sql.Pos})
	}
	return whole, terms
}

// conjuncts splits a condition at its outermost ANDs. In doubt it leaves the condition whole, which is always right.
func conjuncts(sql mapping.SQL) []string {
	tokens := sqltext.Tokens(sql.Text)
	if sql.Actions().Raw || len(tokens) == 0 {
		return []string{sql.Text}
	}
	var parts []string
	depth, betweens, start := 0, 0, 0
	for i, token := range tokens {
		switch {
		case i > 0 && tokens[i-1].Is("."):
		case slices.ContainsFunc([]string{"(", "[", "{", "case"}, token.Is):
			depth++
		case slices.ContainsFunc([]string{")", "]", "}", "end"}, token.Is):
			depth--
		case depth != 0:
		case token.Is("or") || token.Is("xor") || token.Is("|"): // MySQL reads || as OR
			return []string{sql.Text}
		case token.Is("between"):
			betweens++
		case token.Is("and") && betweens > 0:
			betweens--
		case token.Is("and"):
			parts, start = append(parts, sql.Text[start:token.Start]), token.End
		}
	}
	parts = append(parts, sql.Text[start:])
	if depth != 0 || betweens != 0 || slices.ContainsFunc(parts, sqltext.Blank) {
		return []string{sql.Text}
	}
	return parts
}

func (t term) ofTheRun() bool { return t.uses.ofTheRun() }

// lasting gives the terms whose result does not depend on the run's variables or clock.
func (terms filter) lasting() filter { return slices.DeleteFunc(slices.Clone(terms), term.ofTheRun) }

func (terms filter) uses() *usage {
	all := &usage{}
	for _, t := range terms {
		all.add(t.uses)
	}
	return all
}

func (terms filter) String() string {
	var conditions []string
	for _, t := range terms {
		conditions = append(conditions, t.sql)
	}
	return and(conditions...)
}

// and joins the conditions that are not empty.
func and(conditions ...string) string { return strings.TrimPrefix(where(conditions...), "\nWHERE ") }

// terms are all that the joined rows have to pass. A journal's changes meet their source's own filter here too.
func (f *Flow) terms() filter {
	if f.Feed != nil {
		return slices.Concat(f.Inputs[0].filter, f.filter)
	}
	return f.filter
}

// ClockFilter gives the position of a filter whose result for a row can change as time passes, if there is one.
func (f *Flow) ClockFilter() (pos diag.Pos, found bool) {
	for _, t := range f.terms() {
		if t.uses.clock || t.uses.volatile || t.uses.template.Now {
			return t.pos, true
		}
	}
	return pos, false
}

// unmatched gives a condition that is true if a required lookup has no match. It covers the lookups that some SQL reads,
// directly or through another lookup's `on`. It is "" if there are none.
func (f *Flow) unmatched(u *usage) string {
	var missed []string
	fields := slices.Clone(u.fields)
	for _, in := range slices.Backward(f.Inputs) {
		if !in.IsLookup() || !slices.ContainsFunc(fields, func(field *Field) bool { return field.Input == in }) {
			continue
		}
		fields = append(fields, in.onUses.fields...)
		if in.Join.Required {
			missed = append(missed, f.matched(in)+" IS NULL")
		}
	}
	return strings.Join(missed, " OR ")
}

// suspended rewrites the terms that read a required lookup, so that a row with no match passes them. The lookup then rejects
// that row, where the filter would have dropped it silently.
func (f *Flow) suspended(terms filter) filter {
	terms = slices.Clone(terms)
	for i, t := range terms {
		if missed := f.unmatched(t.uses); missed != "" {
			terms[i].sql = missed + " OR (" + t.sql + ")"
		}
	}
	return terms
}

// undecidable are the terms that need both a lookup's match and the variables or the clock of the run that read a row.
func (f *Flow) undecidable() filter {
	return slices.DeleteFunc(slices.Clone(f.terms()), func(t term) bool { return !f.KeepSources || !t.ofTheRun() || f.unmatched(t.uses) == "" })
}

// reading is the value of undecidedColumn for the rows that this run reads.
func (f *Flow) reading() string {
	terms := f.undecidable()
	text := terms.String()
	if terms.uses().varies() {
		text += f.now.String()
	}
	return f.staging.Literal(shortHash(text))
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// held is the condition for a recycled row that fails the filter only because of this run's variables or clock. Such a row
// keeps waiting.
func (f *Flow) held() string {
	return f.Inputs[0].fullAlias() + "." + undecidedColumn + " IS NOT NULL AND " + dialect.Fails(f.staging, "("+f.suspended(f.undecidable()).String()+")")
}

// undecided is the value of undecidedColumn.
func (f *Flow) undecided(recycled bool) string {
	missed := f.unmatched(f.undecidable().uses())
	if recycled {
		return "CASE WHEN " + missed + " OR " + f.held() + " THEN " + f.Inputs[0].fullAlias() + "." + undecidedColumn + " END"
	}
	return "CASE WHEN " + missed + " THEN " + f.reading() + " END"
}

// filtered gives the flow with the filter that its new rows, or else its recycled ones, have to pass. A recycled row has
// passed the terms that depend on the run, in the run that read it.
func (f *Flow) filtered(recycled bool) *Flow {
	terms := f.terms()
	if !recycled && f.unmatched(terms.uses()) == "" {
		return f
	}
	if recycled {
		terms = terms.lasting()
	}
	condition := f.suspended(terms).String()
	if undecidable := f.undecidable(); recycled && len(undecidable) > 0 {
		read := f.Inputs[0].fullAlias() + "." + undecidedColumn
		condition = and(condition, read+" IS NULL OR "+read+" <> "+f.reading()+" OR ("+f.suspended(undecidable).String()+")")
	}
	narrowed := *f
	narrowed.setFilter(condition)
	return &narrowed
}
