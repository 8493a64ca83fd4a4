package evolve

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// growColumn plans altering a column of the target to the type that its source now needs.
func (p *Evolver) growColumn(c *flow.Column) step.List {
	targetDialect, from := p.TargetDialect(), c.Stored.Type
	refuse := func(reason, wayOut string) step.List {
		p.Errs.Add(diag.Invalidf(c.Spec.Name.Pos, "column %s of %s has to be widened from %s to %s, %s", c.Name, p.Target, from, c.Type, reason).
			WithHint("%s, or keep the column as it is with `type: %s`", wayOut, from))
		return nil
	}
	switch {
	case !dialect.Alters(targetDialect, from, c.Type):
		return refuse("which this database cannot do in place", "create the table again with that type")
	case c.Type.Kind == dialect.Text && !dialect.SpelledOneWay(from) && slices.Contains(p.Flow.Key, c) && !p.Stored.Empty:
		return refuse("and a stored key such as 1.50 would then no longer match 1.5", "load the table again with `kmrun run --rebuild`")
	}
	steps := p.convertColumn(c)
	alter := steps[len(steps)-1].(step.Statement)
	if !p.Reshaped { // or else the views are out of the way already
		alter.SQL = cmp.Or(p.AboutTarget().KeepingViews(alter.SQL), alter.SQL)
	}
	alter.Hint = fmt.Sprintf("column %s has to be widened from %s to %s; drop the objects that depend on it for this run, or keep its type with `type: %[2]s`",
		c.Name, from, c.Type)
	steps = append(steps[:len(steps)-1], alter, draft.Evaluate(markWidened{}), step.Notef("widened column %s of %s from %s to %s", c.Name, p.Target, from, c.Type))
	if c.Type.Kind == dialect.Text && c.Raw.Kind != dialect.Text {
		steps = append(steps, step.Notef("column %s is now %s in the mapping; a run with --rebuild gives it that type", c.Name, c.Raw))
	}
	return steps
}

type markWidened struct{}

func (markWidened) Evaluate(tally *step.Tally) error {
	tally.Widened = true
	return nil
}

// convertColumn plans giving a stored column its new type, unless that would change one of its values.
func (p *Evolver) convertColumn(c *flow.Column) (steps step.List) {
	targetDialect, from := p.TargetDialect(), c.Stored.Type
	retyped := module.NewColumn(targetDialect, c.Name, c.Type)
	if !dialect.Widens(from, c.Type) {
		name := targetDialect.Ident(c.Name)
		conversion, err := targetDialect.Convert(name, from, c.Type)
		if err != nil {
			p.Errs.Add(diag.Invalidf(c.Spec.Name.Pos, "the stored values of column %s cannot be converted: %w", c.Name, err).
				WithHint("declare the type that the column has now, or give the column a new name"))
		}
		if conversion.Setup != "" {
			steps = append(steps, step.Statement{Name: "conversions", Pos: c.Spec.Name.Pos, Connection: p.TargetConn, SQL: conversion.Setup})
		}
		wayOut := "; declare a `type` for the column, or run with --rebuild"
		if p.Rebuild {
			wayOut = "; the table keeps its rows in a rebuild, so declare the type that the column has now, or give the column a new name"
		}
		message := targetDialect.Literal(fmt.Sprintf("column %s of %s has to change from %s to %s, which cannot hold its value ", c.Name, p.Target, from, c.Type)) +
			" || " + targetDialect.Text(name, from) + " || " + targetDialect.Literal(wayOut)
		steps = append(steps, p.OnTarget().RefuseAny(p.Stored.Quoted, conversion.Misfit, message)...)
		retyped.Expr = conversion.Value
	}
	return append(steps, p.OnTarget().ChangeType(p.Stored.Quoted, retyped)...)
}

// checksGrownColumn reports whether a check may compare the flow with a column of the target that changes its kind of
// type. The database can do that only after the column has been altered.
func (p *Evolver) checksGrownColumn() bool {
	return slices.ContainsFunc(p.Flow.Columns, func(c *flow.Column) bool {
		checked := func(rule *flow.Rule) bool { return slices.Contains(rule.Columns, c) || slices.Contains(rule.Own, c) }
		return c.Widened() && c.Stored.Type.Kind != c.Type.Kind && !dialect.Widens(c.Stored.Type, c.Type) && (p.Slice != "" || slices.ContainsFunc(p.Rules, checked))
	})
}

// setDefaults follows the steps that give the target its columns. The rows that a new column finds there are numbered too.
func (p *Evolver) setDefaults() (steps step.List) {
	for _, c := range p.Sequences {
		if c.Sequence.IsDefault {
			continue
		}
		sequence := c.Sequence.Name.Quote(p.TargetDialect())
		steps = append(steps, p.OnTarget().SetDefault(p.Stored.Quoted, sequence, c.Column)...)
		if !c.Exists && !p.Stored.Empty {
			steps = append(steps, p.OnTarget().NumberRows(p.Stored.Quoted, sequence, c.Column)...)
		}
		if c.Exists {
			steps = append(steps, step.Notef("column %s of %s now has the sequence %s as its default", c.Name, p.Target, c.Sequence.Name))
		}
	}
	return steps
}
