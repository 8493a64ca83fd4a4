package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/sqltext"
)

func (a *app) planCommand() *cobra.Command {
	var reload, offline bool
	var dialects map[string]string
	cmd := &cobra.Command{
		Use:   "plan [SELECTOR...]",
		Short: "Show every statement that a run would send",
		Long:  "Show every statement that a run would send, with the KM's file and line. Nothing is changed.\n\n" + selectorHelp,
		RunE: func(cmd *cobra.Command, selectors []string) error {
			if len(dialects) > 0 && !offline {
				return diag.Invalidf(diag.Pos{}, "--dialect is for a plan that connects to nothing").WithHint("add --offline")
			}
			return a.withProject(func(p *engine.Project) error {
				opts := a.runOptions(selectors)
				opts.Reload = reload
				var plans []engine.MappingPlan
				var err error
				if offline {
					plans, err = p.PlanOffline(cmd.Context(), opts, dialects)
				} else {
					plans, err = p.Plan(cmd.Context(), opts)
				}
				if err != nil && len(plans) == 0 {
					return err
				}
				return errors.Join(err, a.writePlans(plans))
			})
		},
	}
	cmd.Flags().BoolVar(&reload, "reload", false, "plan for incremental sources to read everything again")
	cmd.Flags().BoolVar(&offline, "offline", false, "take tables from models/, and need no server or secret")
	cmd.Flags().StringToStringVar(&dialects, "dialect", nil, "with --offline, a connection's kind of database, as `NAME=oracle`")
	return cmd
}

func (a *app) writePlans(plans []engine.MappingPlan) error {
	switch a.output {
	case jsonOutput:
		return a.writeJSON(orEmpty(plans))
	case csvOutput:
		var rows [][]string
		for _, plan := range plans {
			for _, s := range plan.Statements {
				rows = append(rows, []string{plan.Name, plan.Target, s.Phase, s.Step, s.Place, s.Connection, s.Only, s.Into, s.SQL})
			}
		}
		return a.writeTable(textColumns("mapping", "target", "phase", "step", "place", "connection", "only", "into", "sql"), rows)
	}
	var text strings.Builder
	for _, plan := range plans {
		kind := "mapping"
		if plan.Journal {
			kind = "journal"
		}
		fmt.Fprintf(&text, "%s\n\n", a.stdout.paint(bold, printable("-- "+kind+" "+plan.Name+" -> "+plan.Target)))
		for _, s := range plan.Statements {
			fmt.Fprintf(&text, "%s\n%s\n\n", a.stdout.paint(dim, printable(statementHeading(s))), printableLines(terminated(s.SQL)))
		}
	}
	_, err := io.WriteString(a.stdout, text.String())
	return err
}

func statementHeading(s engine.Statement) string {
	heading := "-- " + s.Phase + ": " + s.Step
	for _, part := range [][2]string{{" (%s)", s.Place}, {" on %s", s.Connection}, {", into %s", s.Into}, {", only %s", s.Only}} {
		if part[1] != "" {
			heading += fmt.Sprintf(part[0], part[1])
		}
	}
	return heading
}

// terminated ends a statement with a semicolon, ahead of any closing comment, and PL/SQL with a slash.
func terminated(sql string) string {
	// Most statements need no closer look.
	if !strings.ContainsAny(sql, ";") && !strings.Contains(sql, "--") && !strings.Contains(sql, "/*") {
		return strings.TrimRight(sql, " \t\n") + ";"
	}
	tokens := sqltext.Tokens(sql)
	if sqltext.OpensBlock(tokens) {
		return sql + "\n/"
	}
	if len(tokens) == 0 || tokens[len(tokens)-1].Is(";") {
		return sql
	}
	end := tokens[len(tokens)-1].End
	return sql[:end] + ";" + strings.TrimRight(sql[end:], " \t\n")
}
