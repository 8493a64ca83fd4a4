package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/job"
)

// claimCheck is how often a claim's sessions are tried, since their locks go with them.
const claimCheck = 5 * time.Second

// Claim keeps other streams from some mappings, until ctx ends or a session is lost. It calls waiting if another has one
// of them, and held once it has them all.
func (e *Executor) Claim(ctx context.Context, jobs []*job.Job, waiting, held func()) error {
	w := e.bareWorkspace()
	defer w.close()
	if err := w.lockMappings(ctx, "stream", jobs, waiting); err != nil {
		return err
	}
	held()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(claimCheck):
		}
		for key := range w.sessions {
			if _, err := w.schemas(ctx, key.connection); err != nil {
				return err
			}
		}
	}
}

// lockMappings takes a lock of one kind for each mapping, where its state is kept, in an order that every process agrees on.
func (w *workspace) lockMappings(ctx context.Context, kind string, jobs []*job.Job, waiting func()) error {
	project := w.executor.Planner.Project
	for _, job := range slices.SortedFunc(slices.Values(jobs), func(a, b *job.Job) int { return strings.Compare(a.Mapping.Name, b.Mapping.Name) }) {
		_, targetConn, err := job.Connections(w.Dialect)
		if err != nil {
			return err
		}
		s, err := w.session(ctx, w.stateConnOf(targetConn), false)
		if err != nil {
			return err
		}
		if err := s.Lock(ctx, fmt.Sprint("kmrun ", kind, " ", project.WorkSchema, " ", job.Mapping.Name, " ", project.Context), waiting); err != nil {
			return err
		}
	}
	return nil
}
