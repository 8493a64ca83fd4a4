package flow

import (
	"slices"

	"github.com/kmrun/kmrun/engine/sqltext"
)

// HasSubquery reports whether the SQL of a flow with one input reads other tables besides.
func (f *Flow) HasSubquery() bool {
	pieces := []string{f.where, f.Inputs[0].where}
	for _, c := range f.Columns {
		pieces = append(pieces, c.Expr)
	}
	for _, c := range f.Conditions {
		pieces = append(pieces, c.expr)
	}
	return slices.ContainsFunc(pieces, func(sql string) bool {
		return slices.ContainsFunc(sqltext.Tokens(sql), func(t sqltext.Token) bool { return t.Is("select") || t.Is("table") })
	})
}
