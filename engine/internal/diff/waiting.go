package diff

import (
	"context"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/driver"
)

// findWaiting computes the rows of the mapping's next run. A difference counts as waiting only if that run reads its key
// because the source has changed. If the run would read the key in any case, someone may have changed the target instead, so
// it still counts as a difference.
func (p *proof) findWaiting(ctx context.Context, hasRun bool) error {
	r := &p.report
	if !hasRun || !p.job.Mapping.IsIncremental() {
		p.readsEverything()
		return nil
	}
	for _, spec := range p.job.Mapping.Journals() {
		// The dry run would install the journal.
		if running, err := p.isRunning(ctx, spec); !running {
			r.note("journal %s is not running, so no change counts as waiting", spec.Name)
			return err
		}
	}
	err := p.Executor.Compute(ctx, p.NewRun(), p.job, func(s driver.Session, next job.Computed) error { return p.excuseWaiting(ctx, s, next) })
	if err != nil && ctx.Err() == nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		r.note("kmrun cannot tell which changes are waiting, since the next run would fail: %s", cause)
		return nil
	}
	return err
}

func (p *proof) isRunning(ctx context.Context, spec *mapping.Journal) (bool, error) {
	j, err := p.Executor.Journals().Look(ctx, spec)
	if err != nil {
		return false, err
	}
	defer j.Close()
	status, err := j.Status(ctx)
	return status.Status == "running", err
}

func (p *proof) readsEverything() {
	p.report.Uncertain = p.report.Differences()
	p.report.note("the mapping's next run reads everything, so a difference may only mean that the source has changed since the last run; run it, and compare again")
}

func (p *proof) noteUncertain() {
	if n := p.report.Uncertain; n > 0 {
		p.report.note("%d of these differences may only be waiting to be loaded; kmrun cannot tell, since the next run reads those rows again in any case", n)
	}
}

func (p *proof) excuseWaiting(ctx context.Context, s driver.Session, next job.Computed) error {
	r, byID := &p.report, p.byID()
	if next.LastRun != p.lastRun {
		if err := p.excuseLoaded(ctx, s, byID); err != nil {
			return err
		}
	}
	if next.Changed == "" {
		if r.Differences() > 0 {
			p.readsEverything()
		}
		return nil
	}
	reread := map[*finding]int64{}
	p.Expected, p.Changed = next.Read, next.Changed
	err := p.query(ctx, s, "list_read", func(row []driver.Value) {
		switch f := byID[row[0].Text]; {
		case f == nil:
		case row[1].Text == "1":
			r.Waiting += r.withdraw(f, 1)
		default:
			reread[f]++
		}
	})
	for f, rows := range reread {
		r.Uncertain += min(rows, f.rows)
	}
	p.noteUncertain()
	if len(p.findings) == maxFindings && r.Differences() > 0 {
		r.note("kmrun looked for waiting changes among the first %d differences only; run the mapping, and compare again", maxFindings)
	}
	return err
}

// excuseLoaded removes the differences whose rows a run or a stream has written since they were found.
func (p *proof) excuseLoaded(ctx context.Context, s driver.Session, byID map[string]*finding) error {
	unchanged, found := map[*finding]bool{}, map[*finding]bool{}
	err := p.query(ctx, s, "list_stored", func(row []driver.Value) {
		if f := byID[row[0].Text]; f != nil {
			found[f], unchanged[f] = true, unchanged[f] || row[1].Text == f.was
		}
	})
	if err != nil {
		return err
	}
	for _, f := range byID {
		if found[f] && !unchanged[f] || !found[f] && f.was != "" {
			p.report.Waiting += p.report.withdraw(f, f.rows)
		}
	}
	return nil
}
