package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// planFlags are those that only plan has.
type planFlags struct {
	reload, offline bool
	dialects        map[string]string
	kmContext       string
}

func (a *app) planCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "plan [SELECTOR...]",
		Short: "Print the SQL that a run would send",
		Long:  "Print every statement that a run would send, with the file and line of the KM that it comes from. It changes nothing.",
		Example: `  kmrun plan dim_part
  kmrun plan --offline --dialect warehouse=oracle   # plan from models/, with no connection` + selectorHelp,
		RunE: func(cmd *cobra.Command, selectors []string) error {
			switch {
			case len(flags.dialects) > 0 && !flags.offline:
				return diag.Invalidf(diag.Pos{}, "--dialect works only in an offline plan").WithHint("add --offline")
			case flags.offline && (flags.kmContext != "" || cmd.Flags().Changed("defer")):
				return diag.Invalidf(diag.Pos{}, "--km-context and --defer need a connection, so they cannot be used with --offline")
			case flags.kmContext != "" && len(selectors) > 0:
				return diag.Invalidf(diag.Pos{}, "--km-context already names a mapping, so it cannot be used with a selector")
			}
			return a.withProject(func(p *engine.Project) error { return a.plan(cmd.Context(), p, selectors, flags) })
		},
	}
	cmd.Flags().BoolVar(&flags.reload, "reload", false, "show the plan of a run with --reload")
	cmd.Flags().BoolVar(&flags.offline, "offline", false, "read the tables' columns from models/, so that no server or secret is needed")
	dialectFlag(cmd, &flags.dialects)
	cmd.Flags().Var(nonEmptyFlag{&flags.kmContext}, "km-context", "show the data that the KM templates of `MAPPING` can use, instead of the SQL")
	a.changedFlag(cmd)
	a.deferFlag(cmd)
	a.periodFlags(cmd)
	return cmd
}

func (a *app) plan(ctx context.Context, p *engine.Project, selectors []string, flags planFlags) (err error) {
	opts := a.runOptions(selectors)
	opts.Reload = flags.reload
	var plans []engine.MappingPlan
	switch {
	case flags.kmContext != "":
		return a.writeKMContext(ctx, p, flags.kmContext, opts)
	case flags.offline:
		plans, err = p.PlanOffline(ctx, opts, flags.dialects)
	default:
		plans, err = p.Plan(ctx, opts)
	}
	if err != nil && len(plans) == 0 {
		return err
	}
	return errors.Join(err, a.writePlans(plans))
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
	text := bufio.NewWriterSize(a.stdout, 64<<10)
	for _, plan := range plans {
		kind := "mapping"
		if plan.Journal {
			kind = "journal"
		}
		fmt.Fprintf(text, "%s\n\n", a.stdout.paint(bold, printable("-- "+kind+" "+plan.Name+" -> "+plan.Target)))
		if plan.Explanation != "" {
			fmt.Fprintf(text, "%s\n\n", printable("-- "+plan.Explanation))
		}
		for _, s := range plan.Statements {
			fmt.Fprintf(text, "%s\n%s\n\n", a.stdout.paint(dim, printable(statementHeading(s))), printableLines(asScript(s)))
		}
	}
	return text.Flush()
}

func statementHeading(s engine.Statement) string {
	heading := "-- " + s.Phase + ": " + s.Step
	for _, part := range [][2]string{{" (%s)", s.Place}, {" on %s", s.Connection}, {", into %s", s.Into}, {", %s", s.Local}, {", only %s", s.Only}} {
		if part[1] != "" {
			heading += fmt.Sprintf(part[0], part[1])
		}
	}
	return heading
}

// asScript makes a comment of what is no statement, so that the whole plan stays SQL.
func asScript(s engine.Statement) string {
	if s.Local != "" {
		return "--   " + strings.ReplaceAll(s.SQL, "\n", "\n--   ")
	}
	return terminated(s.SQL)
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

// writeKMContext is `plan --km-context`.
func (a *app) writeKMContext(ctx context.Context, p *engine.Project, mapping string, opts engine.RunOptions) error {
	entries, err := p.KMContext(ctx, mapping, opts)
	if len(entries) == 0 && err != nil {
		return err
	}
	var rows [][]string
	var text strings.Builder
	for i, entry := range entries {
		rows = append(rows, []string{entry.KM, entry.Name, entry.Value})
		if entry.Name == entries[0].Name {
			fmt.Fprintf(&text, "%s%s\n", strings.Repeat("\n", min(i, 1)), a.stdout.paint(bold, printable(entry.KM)))
		}
		fmt.Fprintln(&text, strings.TrimRight(fmt.Sprintf("  %-26s %s", printable(entry.Name), printable(entry.Value)), " "))
	}
	if a.output != textOutput {
		return errors.Join(err, a.writeTable(textColumns("km", "name", "value"), rows))
	}
	_, written := io.WriteString(a.stdout, text.String())
	return errors.Join(err, written)
}
