package translate

import (
	"cmp"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/odi/repository"
)

// maxWalkedSteps bounds a package or a load plan, with the packages that it starts.
const maxWalkedSteps = 100_000

// walk follows one package or load plan. Each step takes the loads that ran last, and gives those that are last after it.
type walk struct {
	*order
	item
	// cause names it in a sentence, and tag is what its mappings get.
	cause, tag string
	scenarios  map[string]repository.Scenario
	// sequence lists the loads in the order that they were reached, and lanes the parallel branches that each is in.
	sequence []*load
	lanes    map[*load][]lane
	lane     []lane
	// skipped lists the steps since the last mapping that were left out.
	skipped []string
	// condition names the step whose outcome decides whether the present one runs.
	condition string
	entered   map[*repository.Step]bool
	steps     int
}

// lane is one branch of a parallel step.
type lane struct {
	step   *repository.Step
	branch int
}

func (o *order) translateControlFlow() {
	// ODI names a scenario after what it was generated from.
	scenarios := map[string]repository.Scenario{}
	for _, m := range o.odi.Mappings {
		scenarios[slug(m.Name)] = repository.Scenario{Mapping: m}
	}
	for _, p := range o.odi.Packages {
		scenarios[slug(p.Name)] = repository.Scenario{Package: p}
	}
	for _, s := range o.odi.Scenarios {
		if s.Package != nil || s.Mapping != nil {
			scenarios[slug(s.Name)] = *s
		}
	}
	tags := namer{}
	follow := func(kind, name string, found repository.Findings, run func(*walk)) {
		w := &walk{
			order: o, item: o.item(kind, name), cause: "the " + kind + " " + name, tag: tags.claim(slug(name)), scenarios: scenarios,
			lanes: map[*load][]lane{}, entered: map[*repository.Step]bool{},
		}
		w.take(found)
		run(w)
		if w.sequence == nil {
			w.leaveOutf("It runs no mapping that was imported.")
			return
		}
		o.checkReaders(w.sequence, w.concurrent, w.cause)
		w.Run = "kmrun run tag:" + w.tag
	}
	for _, p := range o.odi.Packages {
		follow("package", p.Name, p.Findings, func(w *walk) { w.chain(p, nil) })
	}
	for _, plan := range o.odi.LoadPlans {
		follow("load plan", plan.Name, plan.Findings, func(w *walk) {
			for _, root := range plan.Steps {
				w.step(root, nil)
			}
		})
	}
}

func (w *walk) concurrent(x, y *load) bool {
	return slices.ContainsFunc(w.lanes[x], func(own lane) bool {
		return slices.ContainsFunc(w.lanes[y], func(other lane) bool { return own.step == other.step && own.branch != other.branch })
	})
}

// chain follows a package's steps for as long as they succeed.
func (w *walk) chain(p *repository.Package, last []*load) []*load {
	if len(p.Steps) == 0 {
		return last
	}
	defer func(outer string) { w.condition = outer }(w.condition)
	reached := map[*repository.Step]bool{}
	for step := p.Steps[0]; step != nil; step = step.OK {
		if reached[step] {
			w.notef("It loops back to the step %s. kmrun runs each mapping once, so call it in a loop with --var.", step.Name)
			for _, l := range w.sequence {
				l.notef("It may be inside a loop of %s. kmrun runs it once.", w.cause)
			}
			break
		}
		reached[step] = true
		last = w.step(step, last)
		if step.Failed != nil && step.Kind != repository.TestStep {
			w.notef("When %s fails, ODI goes on with %s. kmrun skips what depends on a failed mapping, and exits with a status that a script can test.", step.Name, step.Failed.Name)
		}
	}
	for _, step := range p.Steps {
		if reached[step] {
			continue
		}
		w.notef("The step %s is left out, since it is not on the path that the package takes when all goes well.", step.Name)
		if m := w.mappings[step.Mapping]; m != nil {
			for _, l := range m.loads {
				l.todof("By %s it runs only after a failure or a test, or not at all, and a plain kmrun run would always run it. If that is fine, remove this line.", w.cause)
			}
		}
	}
	return last
}

func (w *walk) step(step *repository.Step, last []*load) []*load {
	w.steps++
	if w.entered[step] || w.steps > maxWalkedSteps {
		w.notef("It starts itself, or has more than %d steps. The rest is left out.", maxWalkedSteps)
		return last
	}
	w.entered[step] = true
	defer delete(w.entered, step)
	if step.Disabled {
		w.notef("The step %s is disabled, so it is left out.", step.Name)
		return last
	}
	switch step.Kind {
	case repository.MappingStep:
		return w.run(step, step.Mapping, last)
	case repository.ScenarioStep:
		return w.scenario(step, last)
	case repository.SerialStep:
		for _, child := range step.Children {
			last = w.step(child, last)
		}
	case repository.ParallelStep, repository.CaseStep:
		return w.branches(step, last)
	case repository.TestStep:
		w.condition = step.Name
		w.notef("The step %s tests a variable, and kmrun has no branches. Make the test in the script that calls kmrun.", step.Name)
	case repository.VariableStep:
		w.notef("The step %s sets a variable. Pass its value with --var.", step.Name)
	case repository.DeclareStep:
	default:
		w.skipped = append(w.skipped, step.Name)
		what := cmp.Or(map[repository.StepKind]string{repository.ProcedureStep: "a procedure", repository.ToolStep: "a command"}[step.Kind], "no mapping")
		w.notef("The step %s is left out, since it runs %s. Put SQL into a mapping's prepare or after, and run anything else from your scheduler.", step.Name, cmp.Or(step.Runs, what))
	}
	return last
}

func (w *walk) scenario(step *repository.Step, last []*load) []*load {
	found := w.scenarios[slug(step.Runs)]
	if found.Name == "" && (found.Package != nil || found.Mapping != nil) {
		w.doubtf("The scenario %s is not in the export, and is taken for the package or the mapping of that name.", step.Runs)
	}
	if found.Package != nil {
		return w.chain(found.Package, last)
	}
	return w.run(step, found.Mapping, last)
}

func (w *walk) branches(step *repository.Step, last []*load) []*load {
	outer, condition := w.lane, w.condition
	defer func() { w.lane, w.condition = outer, condition }()
	if step.Kind == repository.CaseStep {
		w.condition = cmp.Or(condition, step.Name)
		w.notef("The step %s chooses by a variable, and kmrun has no branches. Make the choice in the script that calls kmrun.", w.condition)
	}
	var ends []*load
	for i, child := range step.Children {
		w.lane = append(slices.Clip(outer), lane{step, i})
		addOnce(&ends, w.step(child, last)...)
	}
	if ends == nil {
		return last
	}
	return ends
}

func (w *walk) run(step *repository.Step, origin *repository.Mapping, last []*load) []*load {
	m := w.mappings[origin]
	if m == nil || m.loads == nil {
		w.skipped = append(w.skipped, step.Name)
		w.notef("The step %s is left out, since what it runs is not a mapping or a package of this import.", step.Name)
		return last
	}
	for _, l := range m.loads {
		if _, again := w.lanes[l]; again {
			w.notef("It runs %s more than once, and kmrun once.", origin.Name)
			return last
		}
		w.lanes[l], w.sequence, l.file.Tags = w.lane, append(w.sequence, l), append(l.file.Tags, w.tag)
		w.need(l, last, w.cause)
		if w.skipped != nil {
			l.notef("In %s it follows %s, which is left out. Check whether it depends on that.", w.cause, enumerate(w.skipped))
		}
		if step.Context != "" {
			l.todof("By %s it always runs in the context %s, and here in the run's. Run it by itself with --context, then remove this line.", w.cause, step.Context)
		}
		if w.condition != "" {
			l.todof("By %s it runs only if the step %s allows it, and kmrun would always run it. If that is fine, remove this line.", w.cause, w.condition)
		}
	}
	w.skipped = nil
	return m.loads
}
