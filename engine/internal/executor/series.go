package executor

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Series is the batches that a stream gives one mapping, or several that commit together. It is not safe for concurrent use.
type Series struct {
	executor *Executor
	work     []Work

	id         string
	generation int
	cache      workCache
	// records holds, by mapping, the run that clean batches are added to since recordedAt.
	records    map[string]string
	recordedAt time.Time
	// repeatable holds the last run of a mapping whose next is going to find the same rejects again.
	repeatable map[string]pastRun
	// targets holds the targets' names as the catalog has them, once Positions has looked them up.
	targets []dialect.TableName
}

// NewSeries starts a series.
func (e *Executor) NewSeries(work []Work) *Series {
	s := &Series{executor: e, work: work, id: rand.Text(), records: map[string]string{}, repeatable: map[string]pastRun{}}
	s.clearCache()
	return s
}

func (s *Series) batch() *job.Batch {
	if s == nil {
		return nil
	}
	return &job.Batch{Series: fmt.Sprint(s.id, s.generation), Records: s.records}
}

// Resume says where each mapping takes up its window.
func (s *Series) Resume(ctx context.Context, run *Run, windows []job.Windows) ([]source.Resumption, error) {
	resumptions := make([]source.Resumption, len(s.work))
	for i, w := range s.work {
		state, err := s.executor.stateOf(ctx, run, w.Job)
		if err == nil {
			resumptions[i], err = source.ResumeAll(w.Job, state, windows[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return resumptions, nil
}

// Positions says how far each mapping has applied its journal, whoever ran it. It is 0 for one that has not begun.
func (s *Series) Positions(ctx context.Context) ([]int64, error) {
	positions := make([]int64, len(s.work))
	for i, work := range s.work {
		w, err := s.executor.newWorkspace(work.Job, job.Setting{})
		if err != nil {
			return nil, err
		}
		if i < len(s.targets) {
			w.setting.Target = s.targets[i]
			err = w.readState(ctx)
		} else if err = w.look(ctx); err == nil && w.setting.State != nil && i == len(s.targets) {
			s.targets = append(s.targets, w.setting.Target)
		}
		w.close()
		if err != nil {
			return nil, err
		}
		if state := w.setting.State; state != nil {
			positions[i], _ = source.Position(work.Job, state, work.Job.Mapping.Journals()[0])
		}
	}
	return positions, nil
}

// Built reports whether the one mapping's target has been loaded, by a run or by another tool.
func (s *Series) Built(ctx context.Context) (bool, error) {
	j := s.work[0].Job
	w, err := s.executor.newWorkspace(j, job.Setting{})
	if err != nil {
		return false, err
	}
	defer w.close()
	if err := w.look(ctx); err != nil {
		return false, err
	}
	table := j.Mapping.Target.Table
	if table == nil {
		_, err := os.Stat(j.TargetPath())
		return err == nil, nil
	}
	if w.tables[tableKey{w.setting.TargetConn, w.setting.Target}] == nil {
		return false, nil
	}
	filled, err := w.HasRows(ctx, w.setting.TargetConn, w.setting.Target)
	// In a shared target, the rows may be another mapping's.
	return j.PastOf(w.setting.State, true, !filled) != nil || filled && len(s.executor.Planner.Project.Writers(table)) == 1, err
}

// Run runs the mappings once. Those that read a journal are given a window each.
func (s *Series) Run(ctx context.Context, run *Run, windows []job.Windows) []Outcome {
	if time.Since(s.recordedAt) > recordSpan {
		s.records, s.recordedAt = map[string]string{}, time.Now()
	}
	run.series, run.Brief, run.feeds = s, len(s.records) > 0, map[*job.Job][]*feed{}
	for i, offered := range windows {
		work := s.work[i]
		for _, source := range work.Job.Mapping.Feeds() {
			run.feeds[work.Job] = append(run.feeds[work.Job], &feed{Work: work, source: source, window: offered[source.Table]})
		}
	}
	clear(s.cache.made)
	outcomes := s.executor.Execute(ctx, run, s.work)
	for i, outcome := range outcomes {
		s.cache.rows += outcome.Read + outcome.Deleted + 1
		s.keepRecords(ctx, s.work[i].Job, pastRun{run.ID, outcome})
	}
	s.cache.lastRun = run.ID
	if outcomes[0].Err != nil {
		s.clearCache()
	} else if len(s.cache.kept) == 0 {
		s.cache.rows = 0
	}
	return outcomes
}

// Close drops the work tables that were kept. Any that it cannot are left for the next run on their target.
func (s *Series) Close(ctx context.Context) {
	w := s.executor.bareWorkspace()
	defer w.close()
	defer s.clearCache()
	for key := range s.cache.kept {
		if w.do(ctx, w.sql(key.connection).DropTable(key.table)) != nil {
			return
		}
	}
}

// Transient reports whether a failure is one of a connection, or of a clash with another session, that waiting may fix.
func Transient(err error) bool { return transient(err) }
