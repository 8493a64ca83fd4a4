package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/engine/diag"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate [SELECTOR...]",
		Short: "List the project's mistakes, without connecting",
		Long:  "List all the mistakes that can be found without a connection, each with its file, line and column.\n\n" + selectorHelp,
		RunE: func(_ *cobra.Command, selectors []string) error {
			err := a.withProject(func(p *engine.Project) error { return p.Validate(a.runOptions(selectors)) })
			switch {
			case a.output != textOutput:
				return errors.Join(err, a.writeMistakes(err))
			case err == nil:
				_, err = fmt.Fprintln(a.stdout, "No mistakes found.")
			}
			return err
		},
	}
}

func (a *app) writeMistakes(err error) error {
	var mistakes diag.List
	mistakes.Add(err)
	var rows [][]string
	for _, mistake := range mistakes {
		e, ok := errors.AsType[*diag.Error](mistake)
		if !ok {
			e = &diag.Error{Err: mistake}
		}
		rows = append(rows, []string{e.Pos.File, strconv.Itoa(e.Pos.Line), strconv.Itoa(e.Pos.Col), e.Err.Error(), e.Hint})
	}
	columns := append(textColumns("file"), numberColumn("line"), numberColumn("column"))
	return a.writeTable(append(columns, textColumns("message", "hint")...), rows)
}
