package trial

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// candidate is a mapping that may have to run in a test.
type candidate struct {
	copy    *mapping.Mapping
	parents []*mapping.Mapping
	// fed means that the test gives rows to it, or to one of its parents.
	fed     bool
	missing diag.List
}

// consider finds where each input of a mapping comes from: the test, or a mapping whose own inputs the test gives.
func (t *trial) consider(original *mapping.Mapping, seen map[*mapping.Mapping]*candidate) *candidate {
	if c := seen[original]; c != nil {
		return c
	}
	c := &candidate{copy: t.copyOf(original)}
	seen[original] = c
	for _, in := range t.inputsOf(c.copy) {
		if t.isTarget(in, original.Target) {
			continue
		}
		supplied, hint := t.isGiven(in), "add them under given, or [] for none"
		for _, parent := range t.Project.Parents(original) {
			if t.isGiven(in) || !t.isTarget(in, parent.Target) {
				continue
			}
			hint = fmt.Sprintf("add them under given, or give the sources of mapping %s", parent.Name)
			if t.consider(parent, seen).fed {
				c.parents, supplied = append(c.parents, parent), true
			}
		}
		madeBySQL := in.table != nil && (c.copy.MayMakeSources() || len(t.Test.Runs[0].Setup) > 0)
		c.fed = c.fed || supplied
		if !supplied && !in.optional && !madeBySQL {
			c.missing.Add(diag.Invalidf(t.Test.Pos, "the test gives no rows for %s, which mapping %s reads", in, original.Name).WithHint("%s", hint))
		}
	}
	return c
}

// choose settles which mappings run, and which input each of the test's names stands for.
func (t *trial) choose() error {
	seen := map[*mapping.Mapping]*candidate{}
	t.tested = t.consider(t.Mapping, seen).copy
	var target *input
	if spec := t.tested.Target; spec.File != nil {
		target = t.fileInput(spec.File)
	} else {
		target = t.tableInput(spec.Table, true)
	}
	if !slices.ContainsFunc(t.inputs, func(in *input) bool { return slices.Contains(in.aliases, targetName) }) {
		target.aliases = append(target.aliases, targetName)
	}
	var errs, missing diag.List
	for run, spec := range t.Test.Runs {
		for _, g := range spec.Given {
			errs.Add(t.bind(run, g))
		}
	}
	for queue := []*mapping.Mapping{t.Mapping}; len(queue) > 0; queue = queue[1:] {
		if c := seen[queue[0]]; t.copies[queue[0]] == nil {
			t.copies[queue[0]], queue, missing = c.copy, append(queue, c.parents...), append(missing, c.missing...)
		}
	}
	t.inputs = slices.DeleteFunc(t.inputs, func(in *input) bool { return in.given == nil })
	return cmp.Or(errs.Err(), missing.Err())
}

func (t *trial) bind(run int, spec mapping.Given) error {
	var found []*input
	var known []string
	for _, in := range t.inputs {
		known = append(known, in.aliases...)
		if !in.optional {
			known = append(known, in.String())
		}
		if t.names(spec.Name, in) {
			found = append(found, in)
		}
	}
	if len(found) == 0 {
		return diag.Unknown(spec.Name.Pos, "source", spec.Name.Text, known)
	}
	in, g := found[0], &given{Given: spec}
	if in.covers(spec.Name.Text) && !isGlob(spec.Name.Text) {
		g.path = inside(spec.Name.Text)
	} else if len(found) > 1 {
		return diag.Invalidf(spec.Name.Pos, "more than one source has this name").WithHint("use its path, or CONNECTION:SCHEMA.TABLE")
	}
	if in.given == nil {
		in.given = map[int][]*given{}
	}
	for _, other := range in.given[run] {
		if other.path == g.path || other.path == "" || g.path == "" {
			return diag.Invalidf(spec.Name.Pos, "line %d already gives the rows of %s", other.Name.Pos.Line, in)
		}
	}
	in.given[run] = append(in.given[run], g)
	if spec.Changes && in.subscriber == nil {
		return diag.Invalidf(spec.Pos, "%s is not read through a journal, so it takes rows and not changes", in)
	}
	return nil
}
