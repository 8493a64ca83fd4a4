package flow

import (
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// piece is one of the expressions that the staging area evaluates.
type piece struct {
	nodes
	pos   diag.Pos
	names scope
	use   purpose
	// column is the column that it computes, and join the input whose condition it is, if any.
	column *Column
	join   *Input
}

// purpose is the part of a SELECT that a piece is in.
type purpose int

const (
	inJoin purpose = iota
	inFilter
	inGroupBy
	inOutputTest // having, or a condition for the IKM
	inColumn
)

// rewritePieces lets a function replace parts of each expression that the staging area evaluates, in the order of purpose.
func (b *binder) rewritePieces(rewrite func(piece)) {
	f, m := b.flow, b.flow.Mapping
	apply := func(sql *string, p piece) (changed bool) {
		given := *sql
		p.nodes = readNodes(given, p.names)
		if len(p.nodes) > 0 {
			rewrite(p)
			*sql = p.String()
		}
		return *sql != given
	}
	applyFilter := func(terms filter, names scope) (changed bool) {
		for i := range terms {
			changed = apply(&terms[i].sql, piece{pos: terms[i].pos, names: names, use: inFilter}) || changed
		}
		return changed
	}
	for i, in := range f.Inputs[1:] {
		p, known := piece{pos: in.Join.On.Pos, names: scope{inputs: f.Inputs[:i+2]}, use: inJoin, join: in}, len(b.errs)
		if apply(&in.on, p) && len(b.errs) == known {
			apply(&in.givenOn, p)
		}
		for n := range in.inferred {
			apply(&in.inferred[n], p)
		}
		if in.pick != nil {
			apply(&in.pick.window, piece{pos: in.Join.Pick.Pos, names: scope{inputs: []*Input{in}}, use: inJoin, join: in})
		}
	}
	refilter := applyFilter(f.filter, b.scope())
	var applySources func(inputs []*Input)
	applySources = func(inputs []*Input) {
		for _, in := range inputs {
			applySources(in.Members)
			if !in.inDatabase() && applyFilter(in.filter, scope{inputs: []*Input{in}}) {
				in.where, refilter = in.filter.String(), true
			}
		}
	}
	applySources(f.Inputs)
	if refilter {
		f.setFilter(f.terms().String())
	}
	for i := range f.groupBy {
		apply(&f.groupBy[i], piece{pos: m.GroupBy[i].Pos, names: b.scope(), use: inGroupBy})
	}
	apply(&f.having, piece{pos: m.Having.Pos, names: b.scope(), use: inOutputTest})
	for i, c := range f.Conditions {
		apply(&f.Conditions[i].expr, piece{pos: c.SQL.Pos, names: b.scope(), use: inOutputTest})
	}
	for _, c := range f.Columns {
		apply(&c.Expr, piece{pos: c.Spec.Expr.Pos, names: b.scope(), use: inColumn, column: c})
	}
}

// wholeRows lists the inputs whose columns the piece may read without naming them.
func (p piece) wholeRows() (inputs []*Input) {
	tokens := sqltext.Tokens(p.given())
	for i := range tokens {
		if picksColumns(tokenAt(tokens), i) {
			return p.names.inputs
		}
		if in := p.names.wholeRow(tokenAt(tokens), i); in != nil {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

// unseen lists the columns that the piece may read although no node stands for them: those of a whole row, and those
// whose name is also a keyword.
func (p piece) unseen() (fields []*Field) {
	for _, in := range p.wholeRows() {
		fields = append(fields, in.Fields...)
	}
	p.walk(func(siblings nodes, i int) bool {
		if t := siblings[i]; t.field == nil && t.IsName() && !siblings.at(i+1).is("(") && !siblings.at(i-1).is("as", "::", ".") && p.names.field(t.Text) != nil {
			fields = append(fields, p.names.field(t.Text))
		}
		return true
	})
	return fields
}
