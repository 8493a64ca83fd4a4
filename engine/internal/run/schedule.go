package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
)

// schedule runs one run's mappings, a few at a time.
type schedule struct {
	project *project.Project
	run     *executor.Run
	slots   int
	// mappingTimeout is for the mappings that have none of their own.
	mappingTimeout time.Duration

	mu       sync.Mutex
	progress func(Event)
}

// node is one mapping, or the mappings that commit together.
type node struct {
	entries []*Entry
	// skipped says why it will not run.
	skipped string
	// waitsFor counts the unfinished nodes that it follows. Of its followers, dependants need it to succeed.
	waitsFor              int
	followers, dependants []*node
}

func (s *schedule) runAll(ctx context.Context, jobs []*job.Job) ([]*Entry, error) {
	entries := make([]*Entry, len(jobs))
	work := make([]executor.Work, len(jobs))
	for i, job := range jobs {
		entries[i] = &Entry{schedule: s, Job: job}
		work[i] = executor.Work{Job: job, Observer: entries[i]}
		entries[i].report(Event{Kind: Queued})
	}
	journals := s.project.Executor.OpenJournals(ctx, s.run, work)
	s.runNodes(ctx, s.link(entries))
	err := s.run.EndDryRun(ctx)
	for i, notes := range journals.Close(ctx) {
		entries[i].note(notes...)
	}
	return entries, err
}

func (s *schedule) runNodes(ctx context.Context, nodes []*node) {
	var ready []*node
	for _, n := range nodes {
		if n.waitsFor == 0 {
			ready = append(ready, n)
		}
	}
	started, finished := make(chan *node), make(chan *node)
	defer close(started)
	// A worker keeps its stack, which a goroutine for each node would have to grow again.
	for range min(s.slots, len(nodes)) {
		go func() {
			for n := range started {
				s.execute(ctx, n)
				finished <- n
			}
		}()
	}
	for left, running := len(nodes), 0; left > 0; left-- {
		for ; running < s.slots && len(ready) > 0; running++ {
			started <- ready[0]
			ready = ready[1:]
		}
		n := <-finished
		running--
		for _, dependant := range n.dependants {
			if first := n.entries[0]; !first.succeeded() && dependant.skipped == "" {
				dependant.skipped = fmt.Sprintf("it needs %s, which did not succeed", first.Job.Mapping.Name)
			}
		}
		for _, follower := range n.followers {
			follower.waitsFor--
			if follower.waitsFor == 0 {
				ready = append(ready, follower)
			}
		}
	}
}

// link orders the work: each mapping follows its parents, and the mappings of one target follow each other, so that the
// outcome does not depend on who gets the lock first.
func (s *schedule) link(entries []*Entry) []*node {
	spec := s.project.Spec
	var nodes []*node
	nodeOf, place := map[*mapping.Mapping]*node{}, map[*mapping.Mapping]int{}
	for i, e := range entries {
		m := e.Job.Mapping
		if group := spec.Group(m); group != nil && !s.run.CheckOnly && !s.run.Dry() {
			nodeOf[m] = nodeOf[group[0]]
		}
		if nodeOf[m] == nil {
			nodeOf[m] = &node{}
			nodes = append(nodes, nodeOf[m])
		}
		nodeOf[m].entries, place[m] = append(nodeOf[m].entries, e), i
	}
	for _, e := range entries {
		m := e.Job.Mapping
		n := nodeOf[m]
		for _, parent := range spec.Parents(m) {
			if earlier := nodeOf[parent]; earlier != nil && earlier != n && !s.run.CheckOnly {
				earlier.dependants = append(earlier.dependants, n)
				if s.run.Dry() && parent.Target.File != nil {
					n.skipped = fmt.Sprintf("it needs the file of %s, which a dry run does not write", parent.Name)
				}
			}
		}
		before := spec.Earlier(m)
		if m.Target.Table != nil {
			before = slices.Concat(before, spec.Writers(m.Target.Table))
		}
		// The entries are in order, with the members of a group side by side, so following earlier ones closes no cycle.
		for _, other := range before {
			if earlier := nodeOf[other]; earlier != nil && earlier != n && place[other] < place[m] {
				earlier.followers = append(earlier.followers, n)
				n.waitsFor++
			}
		}
	}
	return nodes
}

func (s *schedule) execute(ctx context.Context, n *node) {
	if n.skipped == "" && ctx.Err() != nil {
		n.skipped = whyEnded(ctx)
	}
	ctx, cancel := within(ctx, "the mapping", s.timeout(n))
	defer cancel()
	n.skipped = cmp.Or(n.skipped, s.run.Aborted())
	var work []executor.Work
	for _, e := range n.entries {
		e.Problem = n.skipped
		if n.skipped == "" {
			work = append(work, executor.Work{Job: e.Job, Observer: e})
			e.report(Event{Kind: Started})
		}
	}
	if len(work) > 0 {
		for i, outcome := range s.project.Executor.Execute(ctx, s.run, work) {
			n.entries[i].record(outcome)
		}
	}
	for _, e := range n.entries {
		s.run.Finished(e.Job.Mapping.Name)
		e.report(Event{Kind: Finished})
	}
}
