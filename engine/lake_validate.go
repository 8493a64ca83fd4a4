package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/internal/dialect"
)

// findSecondCommits adds to a stand-in's findings what only a plan in a lake's own dialect shows: steps of a KM that
// could not commit together with the target.
func (p *Project) findSecondCommits(ctx context.Context, opts RunOptions, dialects map[string]dialect.Dialect, findings map[string]finding) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(dialects)), func(d dialect.Dialect) bool { return d != nil && job.IsLake(d) }) {
		return nil
	}
	offline, previewer, err := p.offline(nil)
	if err != nil {
		return err
	}
	defer previewer.Executor.Close()
	jobs, err := offline.jobs(opts)
	if err != nil {
		return err
	}
	previewer.Run = newRun(opts)
	all := make([]finding, len(jobs))
	previewAll(ctx, previewer, jobs, func(i int, _ executor.Preview, err error) {
		all[i] = finding{job: jobs[i], err: err, certain: job.NeedsSecondCommit}
	})
	for _, found := range all {
		if mistakes, _ := found.sort(found.certain); mistakes != nil {
			findings[found.job.Mapping.Name] = found
		}
	}
	return nil
}
