package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := a.executingCommand(checkCounts, func(ctx context.Context, p *engine.Project, opts engine.RunOptions) (*engine.Result, error) {
		return p.Check(ctx, opts)
	})
	cmd.Use = "check [SELECTOR...]"
	cmd.Short = "Check loaded targets against their rules"
	cmd.Long = "Check the rows that targets hold now against their rules, leaving the targets as they are.\n\n" + selectorHelp
	return cmd
}
