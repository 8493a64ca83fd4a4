package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A key is unique in the whole target, so a mapping never takes one that is stored outside its slice. There are two
// exceptions: the user says that keys move, or the mapping that owns the key is going to remove it.

// Slicer keeps a mapping's writes inside its slice of the target.
type Slicer struct {
	*draft.Draft
	rivals []RivalSlice
	// released is the work table in which the mappings of other slices put the keys that they give up, if they are asked.
	released string
}

// contested has a row if the flow has a key that is stored outside the slice.
var contested step.Probe

// RivalSlice is the slice of another mapping that removes rows from the target.
type RivalSlice struct {
	mapping   *mapping.Mapping
	condition string
}

// DescribeRivals binds the slices that this mapping must not remove rows from. One that has never been loaded has no rows
// to lose, and one that cannot be bound here is checked against this one when its own mapping runs.
func DescribeRivals(ctx context.Context, d *describe.Description, env flow.Env) (rivals []RivalSlice, _ error) {
	if !d.Strategy.Removes || d.Stored.Table == nil {
		return nil, nil
	}
	for _, other := range d.Removers() {
		if m := other.Mapping; d.Others[m.Name] != nil {
			condition, err := env.OverTable(ctx, d.Flow, d.Stored.Table, m.Target.Where)
			if err == nil {
				rivals = append(rivals, RivalSlice{m, condition})
			} else if diag.KindOf(err) != diag.Invalid {
				return nil, err
			}
		}
	}
	return rivals, nil
}

// GuardOverlap refuses a run if a row of the target is in its slice and in a rival's.
func (p *Slicer) GuardOverlap() step.List {
	var steps step.List
	for _, rival := range p.rivals {
		message := fmt.Sprintf("a row of %s is in the slices of both %s and %s, so each would remove the other's rows", p.Target, p.Mapping.Name, rival.mapping.Name)
		steps = append(steps, p.OnTarget().Overlap(rival.condition, message).At(p.Mapping.Target.Where.Pos, job.SeparateSlices)...)
	}
	return steps
}

// guardsKeys reports whether the flow could touch a key that is stored outside the slice.
func (p *Slicer) guardsKeys() bool {
	if p.Slice == "" || p.Stored.Empty || p.Traits().InTarget {
		return false
	}
	return len(p.Flow.Key) > 0 && (p.Strategy.Repeatable || p.Strategy.Removes)
}

// OutsideSlice holds the target's live rows that are not the mapping's. It is "" if there can be none.
func (p *Slicer) OutsideSlice() string {
	if !p.guardsKeys() {
		return ""
	}
	return "(" + p.OnTarget().OutsideSlice(p.StoredRows(), p.Live, p.released) + ")"
}

func (p *Slicer) foreignKeyMessage() string {
	message := "the target has this key outside the mapping's slice; add the slice's column to the key"
	if p.Strategy.Repeatable && len(p.OtherWriters()) == 0 {
		message += ", or set `keys_move: true` under target if it is the same row"
	}
	return message
}

// claimKeys plans asking the other slices' mappings which keys they give up.
func (p *Slicer) claimKeys() {
	cannotVacate := !p.Strategy.Repeatable && (p.Live != "" || !p.Commit.CanUndo)
	if p.Plan.Mode != step.Staged || !p.guardsKeys() || p.Strategy.DatesChanges() || cannotVacate {
		return
	}
	sameName := func(a, p mapping.Name) bool { return strings.EqualFold(a.Text, p.Text) }
	owners := slices.DeleteFunc(p.Removers(), func(owner *job.Job) bool {
		// The source of a mapping with scripts is not ready until they have run.
		return !slices.EqualFunc(owner.Mapping.Key, p.Mapping.Key, sameName) || owner.Strategy.DatesChanges() || owner.Mapping.MayMakeSources() || owner.Mapping.Period != nil
	})
	if len(owners) == 0 {
		return
	}
	find := p.OnTarget().Contested(p.Unchecked, p.OutsideSlice()).Into(&contested)
	p.released = p.WorkName(p.TargetConn, "released")
	claim := step.Claim{Into: p.released}
	for _, owner := range owners {
		claim.Owners = append(claim.Owners, owner.Mapping)
	}
	p.Plan.Check = slices.Concat(find, step.When("if a key moves here", &contested, step.List{claim}))
	keys := "(SELECT " + dialect.QuoteNames(p.TargetDialect(), module.Plain(p.Context.Key)) + " FROM " + p.Unchecked + " f)"
	p.Plan.Stage = append(p.Plan.Stage, p.Define(p.TargetConn, p.released, keys).Named("start_released")...)
}

// Vacate removes the rows whose keys move here, unless the IKM is going to update them.
func (p *Slicer) Vacate() step.List {
	if p.released == "" || p.Strategy.Repeatable {
		return nil
	}

	return step.When("if a key moves here", &contested, p.OnTarget().Vacate(p.released))
}
