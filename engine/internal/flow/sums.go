package flow

import (
	"slices"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// Sum is a column that adds up a value of each row of its group, or counts the rows that have one.
type Sum struct {
	Column *Column
	// Of is the SQL for that value.
	Of     string
	Counts bool
}

// Sums lists the flow's totals, if each row of the flow is one group and all its totals can be added to and subtracted
// from exactly. Anything that it does not recognise gives nil, and then a group is computed from all its rows.
func (f *Flow) Sums() []Sum {
	grouped := slices.DeleteFunc(slices.Clone(f.Key), func(c *Column) bool { return c.Spec.Value != nil })
	if len(f.groupBy) == 0 || len(f.groupBy) != len(grouped) || f.having != "" || f.Mapping.Distinct || len(f.Conditions) > 0 {
		return nil
	}
	var sums []Sum
	for _, c := range f.Columns {
		constant := len(c.uses.fields) == 0 && !slices.ContainsFunc(c.uses.functions, func(name string) bool { return name != "cast" })
		if constant || slices.Contains(f.Key, c) {
			continue
		}
		sum, exact := sumOf(c)
		if !exact {
			return nil
		}
		sums = append(sums, sum)
	}
	return sums
}

// sumOf recognises sum(VALUE) of exact numbers, count(VALUE) and count(*), with nothing before or after them.
func sumOf(c *Column) (sum Sum, exact bool) {
	tokens := sqltext.Tokens(c.Expr)
	if len(tokens) < 4 || !tokens[1].Is("(") || !tokens[len(tokens)-1].Is(")") || c.uses.drifts() {
		return sum, false
	}
	inside := tokens[2 : len(tokens)-1]
	depth := 0
	for _, token := range inside {
		switch {
		case token.Is("("):
			depth++
		case token.Is(")") && depth == 0, depth == 0 && slices.ContainsFunc([]string{"distinct", "all", "unique", "order", ","}, token.Is):
			return sum, false
		case token.Is(")"):
			depth--
		}
	}
	sum = Sum{Column: c, Of: c.Expr[inside[0].Start:inside[len(inside)-1].End], Counts: tokens[0].Is("count")}
	if sum.Counts && sum.Of == "*" {
		sum.Of = "1"
	}
	isExact := c.Raw.Kind == dialect.Integer || c.Raw.Kind == dialect.Decimal
	countsRows := sum.Counts && sum.Of == "1"
	return sum, countsRows || isExact && !inside[len(inside)-1].Is("*") && (sum.Counts || tokens[0].Is("sum"))
}
