package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate [SELECTOR...]",
		Short: "List the project's mistakes, without connecting",
		Long:  "List all the mistakes that can be found without a connection, each with its file, line and column.\n\n" + selectorHelp,
		RunE: func(_ *cobra.Command, selectors []string) error {
			err := a.withProject(func(p *engine.Project) error { return p.Validate(a.runOptions(selectors)) })
			return errors.Join(err, a.writeVerdict(err))
		},
	}
}

func (a *app) writeVerdict(mistakes error) error {
	verdict := struct {
		Status engine.Status `json:"status"`
		Error  string        `json:"error,omitempty"`
	}{Status: engine.Succeeded}
	if mistakes != nil {
		verdict.Status, verdict.Error = engine.Failed, mistakes.Error()
	}
	switch {
	case a.output == jsonOutput:
		return a.writeJSON(verdict)
	case a.output == csvOutput:
		return a.writeTable(textColumns("status", "error"), [][]string{{string(verdict.Status), verdict.Error}})
	case mistakes == nil:
		_, err := fmt.Fprintln(a.stdout, "No mistakes found.")
		return err
	}
	return nil
}
