package project

import (
	"context"
	"errors"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// PreviewAll plans every job that it can, whatever becomes of the others. A journal's failure is that of its readers.
func PreviewAll(ctx context.Context, previewer *executor.Previewer, jobs []*job.Job, report func(index int, preview executor.Preview, err error)) {
	previewer.KeepGoing = true
	journals := map[*mapping.Journal]error{}
	for _, job := range jobs {
		for _, feed := range job.Mapping.Feeds() {
			if _, tried := journals[feed.Journal]; !tried {
				_, journals[feed.Journal] = previewer.Journal(ctx, feed.Journal)
			}
		}
	}
	previewer.Mappings(ctx, jobs, MaxPreviews, func(i int, preview executor.Preview, err error) {
		if errors.Is(err, executor.ErrNotPreviewed) {
			for _, j := range jobs[i].Mapping.Journals() {
				if journals[j] != nil {
					err = diag.Errorf(diag.Failed, diag.Pos{}, "its journal: %w", journals[j])
				}
			}
		}
		report(i, preview, err)
	})
}

// MaxPreviews bounds the sessions that a plan opens on each connection, unless it is told otherwise.
const MaxPreviews = 4
