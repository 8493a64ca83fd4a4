package module

import (
	"maps"
	"slices"

	"github.com/kmrun/kmrun/internal/diag"
)

// inherit lays m's own header, fragments and steps over its parent's.
func (m *Module) inherit(parent *Module) error {
	if len(m.Steps)+len(parent.Steps) > maxSteps {
		return m.tooManySteps()
	}
	if m.Description == "" {
		m.Description = parent.Description
	}
	if m.testOptions == nil {
		m.testOptions = parent.testOptions
	}
	m.Lineage = append([]string{m.Name}, parent.Lineage...)
	m.Requires = append(slices.Clone(parent.Requires), m.Requires...)
	// Some declarations describe a KM's own steps, and so do not pass to a child that could make them false.
	inherited := maps.Clone(parent.declared)
	alters := m.Extends.Text != "" && len(m.Steps)+len(m.written) > 0
	m.altered = alters || parent.altered
	if alters {
		delete(inherited, "streams")
		delete(inherited, "shortcuts")
	}
	// A shortcut may find the missing keys without .Missing, which is what `live` narrows.
	if _, narrows := m.declared["live"]; narrows && m.Extends.Text != "" {
		m.altered = true
		delete(inherited, "shortcuts")
	}
	if m.readsMissing {
		delete(inherited, "removes")
	}
	m.readsMissing, m.digests = m.readsMissing || parent.readsMissing, m.digests || parent.digests
	for field, own := range m.declared {
		// An empty list clears the inherited one.
		if declarations[m.Kind][field].merges && len(own.records) > 0 {
			m.declared[field] = own.extending(inherited[field])
		}
	}
	m.declared = overlay(inherited, m.declared)
	m.templates, m.written = m.over(parent)

	options := slices.Clone(parent.Options)
	for _, own := range m.Options {
		if i := slices.IndexFunc(parent.Options, func(o Option) bool { return o.Name == own.Name }); i >= 0 {
			options[i] = own
		} else {
			options = append(options, own)
		}
	}
	m.Options = options

	var errs diag.List
	own := m.Steps
	m.Steps = slices.Clone(parent.Steps)
	// The parent's probe does not cover the checks that the child adds or changes, so it can no longer show that the flow is
	// clean.
	if hasPhase(own, Checks) && !hasPhase(own, Probe) {
		m.Steps = slices.DeleteFunc(m.Steps, func(s *Step) bool { return s.Phase == Probe })
	}
	for _, step := range own {
		errs.Add(m.place(step, own))
	}
	for i, step := range m.Steps {
		errs.Add(m.checkReferences(step, m.Steps[:i]))
	}
	// An inherited step may name one that has since been skipped.
	for _, step := range own {
		for _, name := range step.replaces {
			if m.stepIndex(name) < 0 {
				errs.Add(diag.Unknown(step.Pos, "step", name, m.stepNames()))
			}
		}
	}
	return errs.Err()
}

func overlay[V any](base, top map[string]V) map[string]V {
	merged := make(map[string]V, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

// HasPhase reports whether the KM has a step of a phase.
func (m *Module) HasPhase(phase Phase) bool { return hasPhase(m.Steps, phase) }

func hasPhase(steps []*Step, phase Phase) bool {
	return slices.ContainsFunc(steps, func(s *Step) bool { return s.Phase == phase })
}

// place puts one of m's own steps among the inherited ones.
func (m *Module) place(step *Step, own []*Step) error {
	at := m.stepIndex(step.Name)
	if at < 0 && step.skip {
		return diag.Unknown(step.Pos, "step", step.Name, m.stepNames())
	}
	for i, s := range m.Steps {
		if slices.Contains(s.replaces, step.Name) && !slices.Contains(own, s) {
			m.Steps[i] = new(*s)
			m.Steps[i].outdatedBy = append(slices.Clip(s.outdatedBy), step)
		}
	}
	// A step for all databases replaces every inherited variant. One for some databases only stands in front of them.
	if len(step.Dialects) == 0 {
		m.Steps = slices.DeleteFunc(m.Steps, func(s *Step) bool { return s.Name == step.Name && !slices.Contains(own, s) })
		if step.skip {
			return nil
		}
	}
	if anchor := step.before + step.after; anchor != "" {
		at = m.stepIndex(anchor)
		if at < 0 {
			return diag.Unknown(step.Pos, "step", anchor, m.stepNames())
		}
		// Several steps after one anchor keep the order in which they are written.
		for step.after != "" && at < len(m.Steps) && (m.Steps[at].Name == anchor || m.Steps[at].after == anchor && slices.Contains(own, m.Steps[at])) {
			at++
		}
	}
	if at < 0 {
		at = len(m.Steps)
	}
	m.Steps = slices.Insert(m.Steps, at, step)
	return nil
}

func (m *Module) stepNames() []string {
	names := make([]string, len(m.Steps))
	for i, step := range m.Steps {
		names[i] = step.Name
	}
	return names
}

func (m *Module) checkReferences(step *Step, earlier []*Step) error {
	for _, option := range step.options {
		if !slices.Contains(m.optionNames(), option) {
			return diag.Unknown(step.Pos, "option", option, m.optionNames())
		}
	}
	for _, fragment := range append(slices.Clip(step.If), step.IfRows, step.Stdin) {
		if fragment != "" && m.templates[fragment] == nil {
			return diag.Unknown(step.Pos, "fragment", fragment, m.fragments())
		}
	}
	var lists []string
	switch m.Kind {
	case Check:
		lists = append(lists, "rule")
	case Journalize:
		lists = append(lists, "table")
	}
	for _, s := range earlier {
		if s.Into != "" {
			lists = append(lists, s.Into)
		}
	}
	if step.Each != "" && !slices.Contains(lists, step.Each) {
		return diag.Invalidf(step.Pos, "each=%s does not name the result of an earlier step", step.Each).
			WithHint("add into=%s to an earlier query", step.Each)
	}
	return nil
}

// ReadsMissing reports whether a step mentions .Missing. Such a KM removes rows unless its header says otherwise.
func (m *Module) ReadsMissing() bool { return m.readsMissing }

// Digests reports whether a step calls the function digest. Such a KM stores hashes of keys as they are spelled, so it
// has to match them that way too.
func (m *Module) Digests() bool { return m.digests }
