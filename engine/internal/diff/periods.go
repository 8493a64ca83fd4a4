package diff

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
)

// comparePeriods compares the periods that are loaded, in the batches in which a run would load them.
func (p *proof) comparePeriods(ctx context.Context, twin *job.Job, state *store.State) error {
	r, m := &p.report, p.job.Mapping
	if state == nil || state.Periods == nil || len(state.Periods.Loaded) == 0 {
		return Skipped("no period is loaded yet")
	}
	period, loaded := m.Period, state.Periods.Loaded
	compare := p.compareWithAllPeriods
	if p.planner.Project.ReadsPeriod(m.Target.Where) {
		compare = p.compare
	}
	// The next run loads the periods from this one on again.
	again := period.At(loaded[len(loaded)-1].To) - period.Lookback
	var recent []*finding
	for _, span := range loaded {
		for n, end := period.At(span.From), period.At(span.To); n < end; n += period.Batch {
			run, last := p.runAsLast(state), min(n+period.Batch, end)
			run.Periods.Range, run.Periods.Now = store.Span{From: period.Start(n), To: period.Start(last)}, span.To
			known := len(p.findings)
			if err := p.compute(ctx, run, twin, compare); err != nil {
				return err
			}
			if last > again {
				recent = append(recent, p.findings[known:]...)
			}
		}
	}
	for _, f := range recent {
		r.Uncertain += f.rows
	}
	p.noteUncertain()
	return nil
}

// compareWithAllPeriods compares a batch with a target in which nothing tells one period's rows from another's.
func (p *proof) compareWithAllPeriods(ctx context.Context, s driver.Session, c job.Computed) error {
	r := &p.report
	// A key has the values of the last period that has it.
	if byID := p.byID(); len(byID) > 0 && len(p.Key) > 0 {
		p.Expected, p.Changed = c.Rows, "1 = 1"
		err := p.query(ctx, s, "list_read", func(row []driver.Value) {
			if f := byID[row[0].Text]; f != nil {
				r.withdraw(f, 1)
			}
		})
		if err != nil {
			return err
		}
	}
	r.Rows = 0
	err := p.compare(ctx, s, c)
	r.Kept = 0 // they are the other periods' rows
	return err
}
