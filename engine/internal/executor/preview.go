package executor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// ErrNotPreviewed is the error of a mapping that needs one, or a journal, whose own error says more.
var ErrNotPreviewed = errors.New("a mapping that it needs could not be planned")

// Previewer plans mappings without running them. It takes each planned target to exist, so that a mapping can be
// planned before the ones that it reads have run.
type Previewer struct {
	Executor *Executor
	Run      *Run
	// Offline takes tables from the project's models, and opens no session.
	Offline bool
	// SpelledFor has the dialect of a connection's models, where that is not the one that is planned for.
	SpelledFor map[string]dialect.Dialect
	// KeepGoing plans a mapping even if one that it needs has failed.
	KeepGoing bool

	journals map[*mapping.Journal]*journal.Preview
	byName   map[*mapping.Mapping]*previewing
	// writers are in the order of the run, by targetOf.
	writers map[tableKey][]*previewing
	// stores remembers which connections have kmrun's tables.
	stores sync.Map
}

// Preview is what a mapping would do.
type Preview struct {
	Target string
	// Description is set as soon as the mapping has been described.
	Description *plan.Description
	// Plan is the one that a run tries first. Statements are all that the run may send, starting with those of its scripts.
	Plan       *step.Plan
	Statements []plan.Listed
}

// previewing is one mapping's turn. Its other fields can be read once done is closed.
type previewing struct {
	job   *job.Job
	index int
	ahead *readAhead
	// next is the following batch, if this turn is to read it while the other workers go on.
	next *readAhead
	done chan struct{}

	failed bool
	// result is the target as it will be.
	result *dialect.Table
	output output
}

// Journal plans a journal. It comes before the mappings that read it.
func (p *Previewer) Journal(ctx context.Context, spec *mapping.Journal) (preview *journal.Preview, err error) {
	if p.Offline {
		preview, err = p.journalFromModels(ctx, spec)
	} else {
		preview, err = p.Executor.Journals().Preview(ctx, spec)
	}
	if err == nil {
		if p.journals == nil {
			p.journals = map[*mapping.Journal]*journal.Preview{}
		}
		p.journals[spec] = preview
	}
	return preview, err
}

// Mappings plans jobs, which are in the order of a run, so many at a time. Each sees the targets of those before it,
// as if they were planned one by one. It calls report once for each, from several goroutines.
func (p *Previewer) Mappings(ctx context.Context, jobs []*job.Job, workers int, report func(index int, preview Preview, err error)) {
	p.byName, p.writers = map[*mapping.Mapping]*previewing{}, map[tableKey][]*previewing{}
	queue := make(chan *previewing, len(jobs))
	var batches []*readAhead
	for some := range slices.Chunk(jobs, readTogether) {
		batches = append(batches, &readAhead{jobs: some})
	}
	for i, job := range jobs {
		batch := i / readTogether
		turn := &previewing{job: job, index: i, ahead: batches[batch], done: make(chan struct{})}
		if i%readTogether == 1 && batch+1 < len(batches) {
			turn.next = batches[batch+1]
		}
		key := targetOf(job.Mapping.Target)
		p.byName[job.Mapping], p.writers[key] = turn, append(p.writers[key], turn)
		queue <- turn
	}
	close(queue)
	var group sync.WaitGroup
	for range min(workers, len(jobs)) {
		group.Go(func() {
			// A preview leaves its sessions as they were, so the next can have them.
			kept := p.Executor.bareWorkspace()
			defer kept.close()
			for turn := range queue {
				preview, err := p.preview(ctx, turn, kept.sessions)
				turn.failed = err != nil
				if causeOf(err) == driver.Disconnected {
					kept.close()
				}
				close(turn.done)
				report(turn.index, preview, err)
			}
		})
	}
	group.Wait()
}

func (p *Previewer) preview(ctx context.Context, turn *previewing, sessions map[sessionKey]driver.Session) (preview Preview, err error) {
	j := turn.job
	if !p.KeepGoing && slices.ContainsFunc(p.Executor.Planner.Project.Parents(j.Mapping), func(m *mapping.Mapping) bool {
		parent := p.byName[m]
		return parent != nil && parent.index < turn.index && parent.wait().failed
	}) {
		return preview, ErrNotPreviewed
	}
	w, err := p.Executor.newWorkspace(j, p.Run.setting())
	if err != nil {
		return preview, err
	}
	w.sessions = sessions
	w.setting.Windows = job.Windows{}
	for _, source := range j.Mapping.Feeds() {
		if p.journals[source.Journal] == nil {
			return preview, ErrNotPreviewed
		}
		w.setting.Windows[source.Table] = p.journals[source.Journal].Windows[journal.Key(source.Table)]
	}
	catalog, err := p.catalog(ctx, w, turn)
	if err != nil {
		return preview, err
	}
	preview.Target = j.TargetKey(w.setting.Target)
	// What its parents are going to load cannot be known, so their states stay unread.
	if w.setting.Periods, err = j.NextPeriods(ctx, struct{ job.Catalog }{catalog}, w.setting, p.Run.Periods, nil); err != nil {
		return preview, err
	}
	w.setting.Periods.Sample()
	scripts, err := j.Scripts(ctx, catalog, w.setting)
	if err != nil {
		return preview, err
	}
	preview.Statements = slices.Concat(plan.List("prepare", scripts.Prepare), plan.List("before", scripts.Before))
	description, err := w.describe(ctx, catalog, p.plannedOutputs(turn))
	if err != nil || description.Flow == nil {
		return preview, err
	}
	preview.Description = description
	turn.result = (&dialect.Table{Columns: description.Flow.Plain()})
	if j.Mapping.Target.Table != nil {
		turn.result = description.Result()
		turn.output = output{turn.result.Name.String(), description.Written(), description.Left()}
	}
	first, statements, err := description.List()
	preview.Plan, preview.Statements = first, append(preview.Statements, statements...)
	return preview, err
}

// plannedOutputs holds what each parent that has been planned is going to write.
func (p *Previewer) plannedOutputs(turn *previewing) map[*mapping.Mapping][]output {
	outputs := map[*mapping.Mapping][]output{}
	for _, m := range p.Executor.Planner.Project.Parents(turn.job.Mapping) {
		if parent := p.byName[m]; parent != nil && parent.index < turn.index && parent.wait().result != nil {
			outputs[m] = []output{parent.output}
		} else if p.Offline {
			outputs[m] = nil
		}
	}
	return outputs
}

func (turn *previewing) wait() *previewing {
	<-turn.done
	return turn
}

// catalog finds the target, and gives what the mapping is described through.
func (p *Previewer) catalog(ctx context.Context, w *workspace, turn *previewing) (job.Catalog, error) {
	if p.Offline {
		return p.lookAtModels(ctx, w, turn)
	}
	if turn.next != nil {
		turn.next.read(ctx, w)
	}
	turn.ahead.fill(ctx, w)
	return predictedTables{w, p, turn}, w.lookKnowing(ctx, &p.stores)
}

// look finds the target and its state without making or locking anything.
func (w *workspace) look(ctx context.Context) error { return w.lookKnowing(ctx, &sync.Map{}) }

// lookKnowing is look, with a record of which connections have kmrun's tables.
func (w *workspace) lookKnowing(ctx context.Context, stores *sync.Map) (err error) {
	if err := w.qualifyTarget(ctx); err != nil {
		return err
	}
	if err := w.resolveTarget(ctx); err != nil {
		return err
	}
	stateConn := w.stateConn()
	stored, known := stores.Load(stateConn)
	if !known {
		if stored, err = w.hasStore(ctx, stateConn); err != nil {
			return err
		}
		stores.Store(stateConn, stored)
	}
	if !stored.(bool) {
		return nil
	}
	return w.readState(ctx)
}
