package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// Listed is a statement as `kmrun plan` shows it.
type Listed struct {
	step.Statement
	Phase string
	// Only says in words when it runs, unless it always does.
	Only string
}

// List gives the statements of some steps that all belong to one phase.
func List(phase string, steps step.List) []Listed {
	return listed(step.Outline(step.List{step.Phase{Name: phase, Body: steps}}, nil))
}

// lastPhases are those in which a fallback mostly repeats the plan that it takes over from.
var lastPhases = []string{"apply", "publish", "cleanup"}

// List plans the mapping without running it. It gives the plan that a run tries first, and all that the run may send.
// That plan's Contexts are those of its fallback, if it has one, since they show the stored flow.
func (d *Description) List() (*step.Plan, []Listed, error) {
	d.Listed = true
	first, err := d.Build(step.NewTally(d.Now))
	if err != nil {
		return first, nil, err
	}
	var next step.List
	if first.FallsBack {
		// The fallback writes only once its checks have run.
		checked := step.NewTally(d.Now)
		checked.Checked = true
		fallback, err := d.Replan(first, step.BadRow, checked)
		if err != nil {
			return first, nil, err
		}
		first.Contexts = fallback.Contexts
		next = slices.Concat(fallback.Body, ending(fallback))
	}
	whole := slices.Concat(step.List{step.Phase{Name: "prepare", Body: slices.Concat(first.Prepare, first.Watch)}}, first.Body)
	if !first.FallsBack || !first.MustCheck {
		whole = append(whole, ending(first)...)
	}
	lines := step.Outline(whole, next)
	// A fallback's statement is shown where it would run: its checks before the write, and its own write after the usual one.
	slices.SortStableFunc(lines, func(a, b step.Line) int {
		return cmp.Or(slices.Index(lastPhases, a.Phase)-slices.Index(lastPhases, b.Phase), fallbackLast(a)-fallbackLast(b))
	})
	usual := map[string]bool{}
	return first, listed(slices.DeleteFunc(lines, func(line step.Line) bool {
		if !line.InFallback {
			usual[line.Phase+line.SQL] = true
			return false
		}
		// The two records differ only in their times.
		return slices.Contains(lastPhases, line.Phase) && (usual[line.Phase+line.SQL] || slices.Contains(store.RecordSteps, line.Name))
	})), nil
}

func ending(p *step.Plan) step.List {
	return step.List{step.Phase{Name: "publish", Body: p.Publish}, step.Phase{Name: "cleanup", Body: p.Cleanup}}
}

func fallbackLast(line step.Line) int {
	if line.InFallback {
		return 1
	}
	return 0
}

func listed(lines []step.Line) (statements []Listed) {
	for _, line := range lines {
		conditions := line.Conditions
		if line.InFallback && slices.Contains(lastPhases, line.Phase) {
			conditions = slices.Concat([]string{"if a row is bad, in place of the above"}, conditions)
		} else if line.InFallback {
			conditions = slices.Concat([]string{"if a row is bad"}, conditions)
		}
		statements = append(statements, Listed{line.Statement, line.Phase, strings.Join(conditions, ", and ")})
	}
	return statements
}
