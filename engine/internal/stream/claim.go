package stream

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/job"
)

// claim stands in for a journal's lock in a stream that has no journal, so that a second instance stands by.
func (s *Stream) claim(ctx context.Context) {
	var jobs []*job.Job
	for _, u := range s.units {
		if u.view == nil {
			jobs = append(jobs, u.members[0].job)
		}
	}
	become := func(state State) { s.update(func() { s.claiming = state }) }
	for {
		// The mappings report a server that is lost, and meanwhile their targets' locks keep two instances apart.
		_ = s.Executor.Claim(ctx, jobs, func() {
			s.Logger.Info("standing by, since another process streams these mappings")
			become(Standby)
		}, func() { become("") })
		if ctx.Err() == nil {
			become("")
		}
		if !sleep(ctx, tidyEvery) {
			return
		}
	}
}
