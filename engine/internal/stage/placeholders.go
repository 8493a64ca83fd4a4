package stage

import (
	"context"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A lookup with `missing: {infer}` adds placeholders to its dimension before the flow is computed. The dimension's own IKM
// writes them, with its steps of the phase `infer`, and fills them in when their rows arrive.

// Inference is one such lookup.
type Inference struct {
	in *flow.Input
	// dimension describes the lookup's table as its own mapping keeps it, and given are the columns that get values.
	dimension *describe.Description
	given     []module.Column
}

// TargetDescriber describes a table as the mapping that loads it keeps it.
type TargetDescriber func(context.Context, *job.Job, job.Catalog, job.Setting) (*describe.Description, error)

// DescribeInferences describes the dimensions that the mapping's lookups add placeholders to.
func DescribeInferences(ctx context.Context, d *describe.Description, catalog job.Catalog, describeTarget TargetDescriber) (inferences []Inference, _ error) {
	for _, in := range d.Flow.Inputs[1:] {
		writer := d.DimensionOf(in.Join)
		if writer == nil {
			continue
		}
		pos := in.Join.Infer.Pos
		switch {
		case d.Commit.WritesAlone:
			return nil, diag.Invalidf(pos, "connection %s has no transactions, so a placeholder could not be filled in together with its dimension's other writes", d.TargetConn).
				WithHint("use `required: true` with `ckm: {recycle: true}`, so that the row waits for its match")
		case slices.Contains(d.Traits().MirroredInputs, in):
			return nil, diag.Invalidf(pos, "the lookup %s follows the changes of its table, so it cannot also add rows to it", in.Spec.As).
				WithHint("use `missing` in a mapping that has no totals and no `follow`, and whose key does not read the lookup")
		}
		dimension, err := describeTarget(ctx, writer, catalog, job.Setting{CheckOnly: true, RunID: d.RunID, Now: d.Now, Staging: d.TargetConn, TargetConn: d.TargetConn, Target: in.Table.Name})
		if err != nil {
			return nil, err
		}
		inferred := Inference{in: in, dimension: dimension}
		for _, value := range in.Join.Infer.Values {
			c, err := dimension.Flow.Column(value.Name)
			if err != nil {
				return nil, err
			}
			inferred.given = append(inferred.given, dimension.Column(c))
		}
		for _, key := range dimension.Flow.Key {
			if !slices.ContainsFunc(inferred.given, func(c module.Column) bool { return c.Name == key.Name }) {
				return nil, diag.Invalidf(pos, "`infer` has no value for %s, which is in the key of mapping %s", key.Name, writer.Mapping.Name).
					WithHint("add %s: EXPRESSION", key.Name)
			}
		}
		inferences = append(inferences, inferred)
	}
	return inferences, nil
}

// inferMembers plans adding the placeholders that one view of the flow needs, lookup by lookup.
func (p *Stager) inferMembers(f *flow.Flow) (steps step.List) {
	for _, inferred := range p.inferences {
		d := inferred.dimension
		dimension := draft.New(d, p.Tally)
		c, names := dimension.Context, make([]string, len(inferred.given))
		for _, record := range dimension.Integrator.Header().Records("state") {
			name := record.Fields["name"]
			c.State[name] = d.StateTableName(name).Quote(d.TargetDialect())
		}
		for i, column := range inferred.given {
			names[i] = column.String()
		}
		module.SetAdded(&c.Scope, c.Columns)
		c.Columns, c.Flow = inferred.given, "("+f.Placeholders(inferred.in, names, p.Staged)+")"
		added := &placeholders{dimension: d.Target}
		steps = append(steps, dimension.Integrator.Steps(module.Infer).Edit(func(s *step.Statement) {
			s.Name += " " + inferred.in.Spec.As
			if s.Counter != nil {
				s.Counter = &added.count
			}
		})...)
		p.Errs.Add(dimension.Errs.Err())
		steps = append(steps, draft.Evaluate(added))
	}
	return steps
}

// placeholders tells the user how many rows a lookup has added to its dimension.
type placeholders struct {
	dimension dialect.TableName
	count     step.Counter
}

func (p *placeholders) Evaluate(tally *step.Tally) error {
	if n := tally.Counts[&p.count]; n > 0 {
		tally.Notes = append(tally.Notes, fmt.Sprintf("added %s to %s as placeholders", draft.SpellRows(n), p.dimension))
	}
	return nil
}
