package validate

import (
	"context"
	"maps"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/internal/dialect"
)

// findSecondCommits adds to a stand-in's findings what only a plan in a lake's own dialect shows: steps of a KM that
// could not commit together with the target.
func findSecondCommits(ctx context.Context, p *project.Project, opts project.Request, dialects map[string]dialect.Dialect, findings map[string]finding) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(dialects)), func(d dialect.Dialect) bool { return d != nil && job.IsLake(d) }) {
		return nil
	}
	offline, previewer, err := p.Offline(nil)
	if err != nil {
		return err
	}
	defer previewer.Executor.Close()
	jobs, err := offline.Jobs(opts)
	if err != nil {
		return err
	}
	previewer.Run = project.NewRun(opts)
	all := make([]finding, len(jobs))
	project.PreviewAll(ctx, previewer, jobs, func(i int, _ executor.Preview, err error) {
		all[i] = finding{job: jobs[i], err: err, certain: job.NeedsSecondCommit}
	})
	for _, found := range all {
		if mistakes, _ := found.sort(found.certain); mistakes != nil {
			findings[found.job.Mapping.Name] = found
		}
	}
	return nil
}
