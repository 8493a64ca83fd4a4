package commit

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Inside a subquery, a lake's SQL takes t.id for a part of the column t, if there is one, rather than for a column of the
// outer table t. So where a column has the name of one of the KMs' aliases, the alias gets another.
//
// That has to be done to the rendered SQL. A KM writes its aliases itself, and the manual fixes t and f for a header's
// `live` and `rules`, so no template could be given other names.

// outerAliases are those that subqueries refer to.
var outerAliases = []string{"f", "s", "t"}

// beforeTable are the tokens that can precede a table's name.
var beforeTable = []string{"from", "join", "using", "into", "update", ".", ","}

// tidying names the steps that work on the stored flow with such a subquery, and read no source.
var tidying = []string{"supersede_by_key", "truncate", "spare"}

// hiddenAliases lists the letters that are the name of a column, and that the mapping's own conditions do not use as an alias.
func hiddenAliases(p *draft.Draft) []string {
	columns := p.Flow.Plain()
	if p.Stored.Table != nil {
		columns = slices.Concat(columns, p.Stored.Table.Columns)
	}
	own := p.Slice
	for _, rule := range p.Rules {
		own += "\n" + rule.Condition
	}
	var letters []string
	for _, c := range columns {
		// With any other type, an alias that keeps its name fails the statement. A row could have the field that is asked for.
		if slices.Contains(outerAliases, strings.ToLower(c.Name)) && strings.HasPrefix(strings.ToLower(p.TargetDialect().TypeName(c.Type)), "row") {
			p.Errs.Add(diag.Invalidf(p.Mapping.Pos, "column %s has a ROW type and the same name as a table alias in kmrun's SQL, so Trino would confuse the two",
				c.Name).
				WithHint("give the column a name other than %s", strings.Join(outerAliases, ", ")))
		}
		if letter := strings.ToLower(c.Name); slices.Contains(outerAliases, letter) && !slices.Contains(letters, letter) && !qualifies(sqltext.Tokens(own), letter) {
			letters = append(letters, letter)
		}
	}
	return letters
}

// qualifies reports whether an unquoted name comes before a dot.
func qualifies(tokens []sqltext.Token, name string) bool {
	for i := 1; i < len(tokens); i++ {
		if tokens[i].Is(".") && tokens[i-1].Is(name) {
			return true
		}
	}
	return false
}

// freeAliases renames the hidden aliases in the steps that follow the storing of the flow, which hold none of its SQL.
func freeAliases(p *draft.Draft) {
	letters := hiddenAliases(p)
	if len(letters) == 0 {
		return
	}
	aliasRenamer{connection: p.TargetConn, letters: letters, only: tidying}.rename(p.Plan.Stage)
	for _, steps := range []step.List{p.Plan.Probe, p.Plan.Check, p.Plan.Write} {
		aliasRenamer{connection: p.TargetConn, letters: letters}.rename(steps)
	}
}

// aliasRenamer renames some aliases in the steps on one connection, or in only those of some names.
type aliasRenamer struct {
	connection    string
	letters, only []string
	// inner plans deferred steps, whose aliases are then renamed too.
	inner step.Planner
}

func (r aliasRenamer) rename(steps step.List) step.List {
	steps.EditDeferred(func(d *step.Deferred) {
		r.inner = d.Planner
		d.Planner = r
	})
	return steps.Edit(func(s *step.Statement) {
		if s.Connection == r.connection && (r.only == nil || slices.Contains(r.only, s.Name)) {
			for _, letter := range r.letters {
				s.SQL = renameAlias(s.SQL, letter)
			}
		}
	})
}

func (r aliasRenamer) Plan() (step.List, error) {
	steps, err := r.inner.Plan()
	return r.rename(steps), err
}

// renameAlias renames an alias where it qualifies a name, and where it follows its table. It leaves a statement that has
// no need, or in which the alias might be given in another way, since renaming only its uses could bind them to an outer table.
func renameAlias(sql, alias string) string {
	tokens := sqltext.Tokens(sql)
	if !qualifies(tokens, alias) {
		return sql
	}
	var renamed strings.Builder
	copied := 0
	for i := 1; i < len(tokens); i++ {
		before := tokens[i-1]
		if !tokens[i].Is(alias) || before.Is(".") {
			continue
		}
		followsTable := before.Is(")") || before.Kind == sqltext.Quoted || strings.HasPrefix(before.Text, flow.HiddenPrefix)
		isQualifier := i+1 < len(tokens) && tokens[i+1].Is(".")
		followsPlainName := !followsTable && !isQualifier && before.Kind == sqltext.Word && i > 1 && slices.ContainsFunc(beforeTable, tokens[i-2].Is)
		if before.Is("as") || followsPlainName {
			return sql
		}
		if followsTable || isQualifier {
			renamed.WriteString(sql[copied:tokens[i].Start] + flow.HiddenPrefix)
			copied = tokens[i].Start
		}
	}
	return renamed.String() + sql[copied:]
}
