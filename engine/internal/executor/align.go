package executor

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// Freeze keeps other runs and streams from loading some mappings until thaw is called, while the caller still can. It
// calls waiting if another has one of them. It comes before the locks of journals and targets.
func (e *Executor) Freeze(ctx context.Context, jobs []*job.Job, waiting func()) (thaw func(), err error) {
	w := e.bareWorkspace()
	if err := w.lockMappings(ctx, "position", jobs, waiting); err != nil {
		w.close()
		return nil, err
	}
	return w.close, nil
}

// commits gives, by journal, the position of the source's commit that a target shows.
type commits map[string]int64

// mixed stands for a position where a target shows several commits, or where that is not known.
const mixed = -1

// alignment makes each mapping of a run find the streamed targets that it reads at one commit of their source.
type alignment struct {
	planner   *job.Planner
	followers *job.Followers
	// loading holds the mappings that the run loads. It has added those in added by itself.
	loading, added map[*mapping.Mapping]bool
	// stored holds the commits of the others that they read.
	stored map[*mapping.Mapping]commits
	// final gives the commits that the targets will show, once the run's journals are open.
	final func() map[*mapping.Mapping]commits

	mu sync.Mutex
	// unfinished names the mappings that still need the ancestors frozen.
	unfinished map[string]bool
	thaw       func()
}

// Align gives a run's jobs, with any further ones that have to run so that no mapping reads targets at different commits
// of a journal. Nothing else loads those targets until Finished has been called for their readers, or Thaw has.
func (e *Executor) Align(ctx context.Context, run *Run, followers *job.Followers, jobs []*job.Job, waiting func(job *job.Job, why string)) ([]*job.Job, error) {
	a := &alignment{planner: e.Planner, followers: followers, loading: map[*mapping.Mapping]bool{}, added: map[*mapping.Mapping]bool{},
		stored: map[*mapping.Mapping]commits{}, unfinished: map[string]bool{}}
	chosen, frozen := map[*mapping.Mapping]bool{}, map[*mapping.Mapping]bool{}
	var involved []*mapping.Mapping
	for _, job := range jobs {
		m := job.Mapping
		chosen[m], a.loading[m] = true, run.Unpublished[m.Name] == nil
		if a.loading[m] && (a.followers.Combines(m) || a.followers.Feeds(m)) {
			involved, a.unfinished[m.Name], frozen[m] = append(involved, m), true, frozen[m] || a.followers.Feeds(m)
			maps.Copy(frozen, a.followers.Ancestors(m))
		}
	}
	if len(involved) == 0 {
		return jobs, nil
	}
	ancestors, err := a.jobsOf(frozen)
	if err != nil {
		return nil, err
	}
	first := jobs[slices.IndexFunc(jobs, func(job *job.Job) bool { return job.Mapping == involved[0] })]
	tell := func(why string) { waiting(first, why) }
	err = run.withRetries(ctx, tell, func(int) (retry, error) {
		thaw, err := e.Freeze(ctx, ancestors, func() { tell("another run or a stream is loading or reading its streamed tables") })
		if err != nil {
			return retry{}, err
		}
		if err := a.readStored(ctx, e, involved); err != nil {
			thaw()
			return retry{}, err
		}
		a.thaw = sync.OnceFunc(thaw)
		return retry{}, nil
	})
	if err != nil {
		return nil, err
	}
	a.addLagging(involved)
	for m := range a.added {
		chosen[m], a.unfinished[m.Name] = true, true
		delete(run.Unpublished, m.Name)
	}
	run.alignment, a.final = a, sync.OnceValue(func() map[*mapping.Mapping]commits { return a.predict(run.head) })
	return a.jobsOf(chosen)
}

// jobsOf gives the jobs of some mappings, in the project's order.
func (a *alignment) jobsOf(mappings map[*mapping.Mapping]bool) (jobs []*job.Job, err error) {
	for _, m := range a.followers.Mappings() {
		if mappings[m] {
			job, err := a.planner.Job(m)
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

func (a *alignment) readStored(ctx context.Context, e *Executor, readers []*mapping.Mapping) error {
	parents := map[*mapping.Mapping]bool{}
	for _, m := range readers {
		for _, parent := range a.followers.Parents(m) {
			parents[parent] = !a.loading[parent]
		}
	}
	jobs, err := a.jobsOf(parents)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		w, err := e.newWorkspace(j, job.Setting{})
		if err != nil {
			return err
		}
		err = w.look(ctx)
		w.close()
		if err != nil {
			return err
		}
		a.stored[j.Mapping] = a.commitsIn(w.setting.State, j)
	}
	return nil
}

// commitsIn reads a mapping's state. One that has never run has none, and so disagrees with no other.
func (a *alignment) commitsIn(state *store.State, job *job.Job) commits {
	if state == nil {
		return nil
	}
	found := commits{}
	for _, j := range a.followers.Journals(job.Mapping) {
		position, known := state.Commits[j.Name]
		if own, subscribes := source.Position(job, state, j); subscribes {
			position, known = own, true
		}
		found[j.Name] = position
		if !known {
			found[j.Name] = mixed
		}
	}
	return found
}

// addLagging adds the ancestors of each mapping whose parents would disagree. They then all go to the journal's head.
func (a *alignment) addLagging(readers []*mapping.Mapping) {
	for again := true; again; {
		again = false
		expected := a.predict(func(*mapping.Mapping, *mapping.Journal) int64 { return math.MaxInt64 })
		for _, m := range readers {
			if !a.followers.Combines(m) || !slices.Contains(slices.Collect(maps.Values(a.read(m, expected))), mixed) {
				continue
			}
			for ancestor := range a.followers.Ancestors(m) {
				if !a.loading[ancestor] {
					a.loading[ancestor], a.added[ancestor], again = true, true, true
				}
			}
		}
	}
}

// predict gives the commits that the targets will show after the run, given the position to which a journal's reader goes.
func (a *alignment) predict(head func(*mapping.Mapping, *mapping.Journal) int64) map[*mapping.Mapping]commits {
	expected := maps.Clone(a.stored)
	for _, m := range a.followers.Mappings() {
		switch {
		case !a.loading[m]:
		case len(m.Feeds()) > 0:
			expected[m] = commits{}
			for _, j := range m.Journals() {
				expected[m][j.Name] = head(m, j)
			}
		default:
			expected[m] = a.read(m, expected)
		}
	}
	return expected
}

// read gives the commits that m finds in its parents.
func (a *alignment) read(m *mapping.Mapping, shown map[*mapping.Mapping]commits) commits {
	found := commits{}
	for _, parent := range a.followers.Parents(m) {
		for journal, position := range shown[parent] {
			if other, known := found[journal]; known && other != position {
				position = mixed
			}
			found[journal] = position
		}
	}
	return found
}

func (r *Run) head(m *mapping.Mapping, j *mapping.Journal) int64 {
	for job, feeds := range r.feeds {
		for _, f := range feeds {
			if job.Mapping == m && f.source.Journal == j && f.window != nil {
				return f.window.Head
			}
		}
	}
	return mixed
}

// commitsOf gives what a mapping's state has to say about the commits that its target shows.
func (r *Run) commitsOf(m *mapping.Mapping) commits {
	if a := r.alignment; a != nil && a.followers.Feeds(m) && len(m.Feeds()) == 0 {
		return a.final()[m]
	}
	return nil
}

// Added reports whether Align has added a mapping to the run.
func (r *Run) Added(m *mapping.Mapping) bool { return r.alignment != nil && r.alignment.added[m] }

// reloads reports whether a mapping has to read everything again. Nobody has asked that of one that Align added.
func (r *Run) reloads(job *job.Job) bool { return r.Reload && !r.Added(job.Mapping) }

// Finished takes in that a mapping has ended or was skipped. The last one that needs frozen targets thaws them.
func (r *Run) Finished(name string) {
	if a := r.alignment; a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.unfinished, name)
		if len(a.unfinished) == 0 {
			a.thaw()
		}
	}
}

// Thaw ends what Align began.
func (r *Run) Thaw() {
	if r.alignment != nil {
		r.alignment.thaw()
	}
}
