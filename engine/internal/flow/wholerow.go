package flow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// An expression can take an input's row as one value, as in to_jsonb(u). Lookups, recycling and journals add columns of
// their own to an input, and those must not show up in that value. So such an input gets two aliases: one for all its
// columns, and the user's for the source's own.

// hasHiddenColumns reports whether some input may carry columns that its source does not have.
func (f *Flow) hasHiddenColumns() bool {
	waitsForPartners := f.Mapping.IsIncremental() && len(f.Inputs) > 1
	return f.Feed != nil || f.Following != nil || waitsForPartners || f.KeepSources || slices.ContainsFunc(f.Inputs, (*Input).IsLookup)
}

// findWholeRows marks the inputs that need the two aliases. Marking one too many changes no value.
func (b *binder) findWholeRows() {
	f, m := b.flow, b.flow.Mapping
	if !f.staging.Features().RowValues || !f.hasHiddenColumns() {
		return
	}
	pieces := append([]mapping.SQL{m.Where, m.Having}, m.GroupBy...)
	if f.Feed != nil {
		pieces = append(pieces, m.Source.Where)
	}
	for _, join := range m.Joins {
		pieces = append(append(pieces, join.On, join.AsOf, join.Pick), join.Infer.Expressions()...)
	}
	for _, c := range m.Columns {
		pieces = append(pieces, c.Expr)
	}
	for _, c := range f.Conditions {
		pieces = append(pieces, c.SQL)
	}
	names := b.scope()
	for _, sql := range pieces {
		text, _ := b.Render(b.ctx, f.Staging, sql) // binding it reports its mistakes
		tokens := sqltext.Tokens(text)
		at := tokenAt(tokens)
		for i := range tokens {
			if in := names.wholeRow(at, i); in != nil {
				in.whole = slices.DeleteFunc(slices.Clone(in.Fields), func(field *Field) bool { return !f.automapped(field) })
			}
			if picksColumns(at, i) && !slices.ContainsFunc(tokens[:i], func(t sqltext.Token) bool { return t.Is("select") }) {
				b.errs.Add(diag.Invalidf(sql.Pos, "this expression picks columns by pattern or position, "+
					"so it would also pick the hidden columns that kmrun adds for a join, a journal or recycling").
					WithHint("name the columns, or take a source's whole row by its alias"))
			}
		}
	}
	// A journal's own filter runs beside the other SQL, so it has to use the two aliases too.
	if source := f.Inputs[0]; f.Feed != nil && source.whole != nil && source.where != "" {
		b.bindSourceFilter(source)
	}
}

// wholeRow gives the input whose whole row the token at(i) may stand for: its alias alone, or before `.*`.
func (s scope) wholeRow(at func(int) sqltext.Token, i int) *Input {
	token := at(i)
	if !token.IsName() || at(i-1).Is(".") || at(i+1).Is("(") {
		return nil
	}
	if at(i+1).Is(".") && at(i+2).Is("*") || !at(i+1).Is(".") && s.field(token.Text) == nil {
		return s.input(token.Text)
	}
	return nil
}

// picksColumns reports whether the token at(i) reads columns without naming them, as DuckDB's COLUMNS(...), #1 and * do.
func picksColumns(at func(int) sqltext.Token, i int) bool {
	afterOperand := at(i-1).Kind != sqltext.Symbol || at(i-1).Is(")") || at(i-1).Is("]")
	byPattern := at(i).Is("columns") && at(i+1).Is("(")
	byNumber := at(i).Is("#") && at(i+1).Kind == sqltext.Number && !afterOperand
	return byPattern || byNumber || i == 0 && at(i).Is("*")
}

// fullAlias is the alias under which the input has its hidden columns.
func (in *Input) fullAlias() string {
	if in.whole == nil {
		return in.alias()
	}
	return in.at.Ident(HiddenPrefix + in.Spec.As)
}

// aliased gives a relation of the input's rows its alias. The relation's columns start with the source's own.
func (in *Input) aliased(relation string) string {
	if in.whole == nil {
		return relation + " " + in.alias()
	}
	var numbered, items []string
	for i, field := range in.whole {
		// Numbers keep an unqualified name from meaning a column of both aliases.
		numbered = append(numbered, HiddenPrefix+strconv.Itoa(i+1))
		items = append(items, in.fullAlias()+"."+numbered[i]+" AS "+in.at.Ident(field.Name))
	}
	return "(" + relation + " " + in.fullAlias() + " (" + strings.Join(numbered, ", ") + ") CROSS JOIN LATERAL (SELECT " + strings.Join(items, ", ") + ") " + in.alias() + ")"
}

// qualified is the field as a flow's SQL reads it.
func (f *Field) qualified() string {
	in := f.Input
	if slices.Contains(in.whole, f) {
		return in.alias() + "." + in.at.Ident(f.Name)
	}
	return in.fullAlias() + "." + in.at.Ident(f.Name)
}
