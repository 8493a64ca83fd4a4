package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
)

const selectorHelp = `With no selector every mapping is chosen. A selector is a mapping's name, name+ (it and all that
depend on it), +name (it and all that it depends on) or tag:x.`

func (a *app) runCommand() *cobra.Command {
	var reload, dry bool
	cmd := a.executingCommand(runCounts, func(ctx context.Context, p *engine.Project, opts engine.RunOptions) (*engine.Result, error) {
		opts.Reload, opts.DryRun = reload, dry
		return p.Run(ctx, opts)
	})
	cmd.Use = "run [SELECTOR...]"
	cmd.Short = "Run mappings in dependency order"
	cmd.Long = "Run mappings in dependency order. One that fails skips those that depend on it, and the others go on.\n\n" + selectorHelp
	cmd.Flags().BoolVar(&reload, "reload", false, "make incremental and journal sources read everything again")
	cmd.Flags().BoolVar(&dry, "dry-run", false, "find the real counts and rejects, and then roll back")
	return cmd
}

// executingCommand is what run and check share: progress, and a report that is written on failure too.
func (a *app) executingCommand(counts []count, execute func(context.Context, *engine.Project, engine.RunOptions) (*engine.Result, error)) *cobra.Command {
	var jobs int
	cmd := &cobra.Command{
		RunE: func(cmd *cobra.Command, selectors []string) error {
			result := notRun()
			err := a.withProject(func(p *engine.Project) (err error) {
				progress := newProgress(cmd.Context(), a.stderr)
				defer progress.close()
				opts := a.runOptions(selectors)
				opts.Jobs, opts.Progress = jobs, progress.report
				result, err = execute(cmd.Context(), p, opts)
				return err
			})
			return errors.Join(err, a.writeResult(result, counts, err))
		},
	}
	cmd.Flags().VarP(countFlag{&jobs, 1}, "jobs", "j", "how many mappings run at once (default: one per processor)")
	return cmd
}
