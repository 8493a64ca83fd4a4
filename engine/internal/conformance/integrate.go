package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// behaviour is what an IKM does with a row whose key it has already, and how it counts that.
type behaviour struct {
	Name, Counter      string
	KeepsOld, TakesNew bool
}

var (
	overwrites = behaviour{Name: "overwrites the old one", Counter: "updated", TakesNew: true}
	versions   = behaviour{Name: "is added as a version", Counter: "updated", KeepsOld: true, TakesNew: true}
	ignores    = behaviour{Name: "is left out", Counter: "unchanged", KeepsOld: true}
	appends    = behaviour{Name: "is appended", Counter: "inserted", KeepsOld: true, TakesNew: true}
	replaces   = behaviour{Name: "replaces the target's rows", Counter: "inserted", TakesNew: true}
)

// integration is what an IKM's scenarios see.
type integration struct {
	job.Strategy
	behaviour
	Target     string
	File       bool
	Behaviours []behaviour
	// NamesColumn means that an option names the column v, so that every table needs it.
	NamesColumn bool
}

// Doubles reports whether a row that comes again is there twice.
func (i integration) Doubles() bool { return i.behaviour == appends }

func (s Suite) integrate(ctx context.Context) error {
	if view, err := s.strategy("view", integration{}); err == nil && view.View {
		return s.play(ctx, nil, "view")
	}
	data, err := s.strategy("first", integration{Target: "dw.t"})
	if err != nil {
		if data, _ = s.strategy("first", integration{Target: "{file: t.parquet}", File: true}); data.Grain == "" {
			s.Try(func() (string, error) { return "a first load", s.explain(err) })
			return nil
		}
	}
	first, err := s.cases("first", data)
	if err != nil || !s.Try(func() (string, error) { return first[0].Test.Name, s.explain(first[0].Run(ctx)) }) {
		return err
	}
	data.Behaviours = []behaviour{overwrites, ignores, versions}
	switch {
	case !data.Repeatable && data.Removes:
		data.Behaviours = []behaviour{replaces}
	case !data.Repeatable:
		data.Behaviours = []behaviour{appends}
	case data.OnChange == "version":
		slices.Reverse(data.Behaviours)
	case data.OnChange == "keep":
		data.Behaviours = []behaviour{ignores}
	}
	probes, err := s.cases("behaviour", data)
	if err != nil {
		return err
	}
	known := s.Try(func() (string, error) {
		var failures []error
		for i, probe := range probes {
			failure := s.explain(probe.Run(ctx))
			data.behaviour = data.Behaviours[i]
			if failure == nil {
				return "a changed row " + data.Name, nil
			}
			failures = append(failures, failure)
		}
		return "a changed row", s.unknownBehaviour(data.Behaviours, failures[0])
	})
	if !known {
		return nil
	}
	data.NamesColumn = slices.ContainsFunc(s.Options, func(option mapping.Field) bool { return option.Value.Text == "v" })
	if err := s.play(ctx, data, "values", "names"); err != nil {
		return err
	}
	return s.compareSizes(ctx, data)
}

func (s Suite) strategy(scenario string, data integration) (integration, error) {
	cases, err := s.cases(scenario, data)
	if err != nil {
		return data, err
	}
	job, err := cases[0].Job(cases[0].Mapping)
	if err == nil {
		data.Strategy = job.Strategy
	}
	return data, err
}

func (s Suite) unknownBehaviour(allowed []behaviour, failure error) error {
	ways := ""
	for _, b := range allowed {
		ways += fmt.Sprintf("\n    it %s, and counts as %s", b.Name, b.Counter)
	}
	return errors.Join(failure, diag.Errorf(diag.Refused, diag.Pos{File: s.KM.File}, "when (1, a) is followed by (1, b), one of these has to hold for the second row:%s", ways).
		WithHint("fix the steps or their counts=, or declare `repeatable: false` if the KM adds every row"))
}
