package stage

import (
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

const (

	// A flow of manyRows is worth a probe. A file's rows are guessed to have bytesPerRow.
	manyRows    = 10_000
	bytesPerRow = 100
)

// probeLookups looks for double matches among the lookups' own rows. If there are none, a large flow is spared the sort
// that would find them.
func (p *Stager) probeLookups(rows int64) step.List {
	f := p.Flow
	if f.GuardsLookups() || rows < manyRows || !p.Dialects[f.Staging].Features().Snapshots {
		return nil
	}
	var steps step.List
	for _, doubt := range f.Doubts() {
		in, at := doubt.Input, p.Dialects[f.Staging]
		if cheap := p.Staged[in] != "" || in.Table != nil && in.Table.Stored && in.Table.Rows <= rows; !cheap || !in.Steady(nil) {
			return nil
		}
		probe := p.OnStaging().DoubleMatch(in.Rows(p.Staged), module.Columns(at, flow.Plain(doubt.Columns)), module.Columns(at, flow.Plain(doubt.Bounds)))
		steps = append(steps, probe.Named("probe lookup "+in.Spec.As).Into(singleMatch{in})...)
	}
	return steps
}

// singleMatch notes that no row can match two of a lookup's, if the probe finds no such pair.
type singleMatch struct{ in *flow.Input }

func (m singleMatch) Keep(_ *step.Tally, found store.Result) error {
	m.in.Single = len(found.Rows) == 0
	return nil
}

// expectedRows guesses how many rows the main source gives. It is 0 where nothing tells.
func (p *Stager) expectedRows(readsAll bool) (rows int64) {
	source := p.Flow.Inputs[0]
	if source.Table != nil && readsAll {
		return source.Table.Rows
	}
	for _, entry := range source.Files.Files {
		rows += entry.Size / bytesPerRow
	}
	return rows
}
