package executor

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/kmrun/kmrun/engine/plan"
	"github.com/kmrun/kmrun/engine/store"
)

// Series is the batches that a stream gives one mapping, or several that commit together. It is not safe for concurrent use.
type Series struct {
	executor *Executor
	work     []Work

	id         string
	generation int
	shelf      shelf
	// records holds, by mapping, the run that clean batches are added to since recordedAt.
	records    map[string]string
	recordedAt time.Time
	// repeatable holds the last run of a mapping whose next is going to find the same rejects again.
	repeatable map[string]pastRun
}

// NewSeries starts a series.
func (e *Executor) NewSeries(work []Work) *Series {
	s := &Series{executor: e, work: work, id: rand.Text(), records: map[string]string{}, repeatable: map[string]pastRun{}}
	s.clearShelf()
	return s
}

func (s *Series) batch() *plan.Batch {
	if s == nil {
		return nil
	}
	return &plan.Batch{Series: fmt.Sprint(s.id, s.generation), Records: s.records}
}

// Resume says where each mapping takes up its window.
func (s *Series) Resume(ctx context.Context, run *Run, windows []*store.Window) ([]plan.Resumption, error) {
	resumptions := make([]plan.Resumption, len(s.work))
	for i, w := range s.work {
		state, err := s.executor.stateOf(ctx, run, w.Job)
		if err == nil {
			resumptions[i], err = w.Job.Resume(state, windows[i], false)
		}
		if err != nil {
			return nil, err
		}
	}
	return resumptions, nil
}

// Run runs the mappings once. Those that read a journal are given a window each.
func (s *Series) Run(ctx context.Context, run *Run, windows []*store.Window) []Outcome {
	if time.Since(s.recordedAt) > recordSpan {
		s.records, s.recordedAt = map[string]string{}, time.Now()
	}
	run.series, run.Brief, run.feeds = s, len(s.records) > 0, map[*plan.Job]*feed{}
	for i, window := range windows {
		run.feeds[s.work[i].Job] = &feed{Work: s.work[i], window: window}
	}
	clear(s.shelf.made)
	outcomes := s.executor.Execute(ctx, run, s.work)
	for i, outcome := range outcomes {
		s.shelf.rows += outcome.Read + outcome.Deleted + 1
		s.keepRecords(ctx, s.work[i].Job, pastRun{run.ID, outcome})
	}
	if s.shelf.lastRun = run.ID; outcomes[0].Err != nil {
		s.clearShelf()
	} else if len(s.shelf.kept) == 0 {
		s.shelf.rows = 0
	}
	return outcomes
}

// Close drops the work tables that were kept. Any that it cannot are left for the next run on their target.
func (s *Series) Close(ctx context.Context) {
	w := s.executor.bareWorkspace()
	defer w.close()
	defer s.clearShelf()
	for key := range s.shelf.kept {
		with, err := w.operands(key.connection)
		if with.Table, with.Kind = key.table, "TABLE"; err == nil {
			_, err = w.ask(ctx, key.connection, "drop_work", with)
		}
		if err != nil {
			return
		}
	}
}

// Passing reports whether a failure is one of a connection, or of a clash with another session, that waiting may mend.
func Passing(err error) bool { return passing(err) }
