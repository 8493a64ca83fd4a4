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
			return errors.Join(err, a.writeVerdict(err))
		},
	}
}

// mistake is one error, taken apart for an editor or a script. The unknown parts of its place are zero.
type mistake struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Col     int    `json:"col,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

func mistakesIn(err error) []mistake {
	var parts diag.List
	parts.Add(err)
	mistakes := make([]mistake, len(parts))
	for i, part := range parts {
		mistakes[i].Message = part.Error()
		if e, ok := errors.AsType[*diag.Error](part); ok {
			mistakes[i] = mistake{e.Pos.File, e.Pos.Line, e.Pos.Col, e.Err.Error(), e.Hint}
		}
	}
	return mistakes
}

func (a *app) writeVerdict(failure error) error {
	verdict := struct {
		Status   engine.Status `json:"status"`
		Mistakes []mistake     `json:"mistakes"`
	}{engine.Succeeded, mistakesIn(failure)}
	if failure != nil {
		verdict.Status = engine.Failed
	}
	switch {
	case a.output == jsonOutput:
		return a.writeJSON(verdict)
	case a.output == csvOutput:
		var rows [][]string
		for _, m := range verdict.Mistakes {
			rows = append(rows, []string{m.File, strconv.Itoa(m.Line), strconv.Itoa(m.Col), m.Message, m.Hint})
		}
		return a.writeTable(textColumns("file", "line", "col", "message", "hint"), rows)
	case failure == nil:
		_, err := fmt.Fprintln(a.stdout, "No mistakes found.")
		return err
	}
	return nil
}
