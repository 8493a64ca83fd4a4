package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/diag"
)

func (a *app) diffCommand() *cobra.Command {
	opts := engine.DiffOptions{Examples: 5}
	cmd := &cobra.Command{
		Use:   "diff [SELECTOR...]",
		Short: "Compare targets with their sources, or with other tables",
		Long: `Find out whether a target is right. kmrun computes each mapping from all of its sources, and compares the result
with the target's live rows. It changes no target.

The exit status is 3 if a key is missing, extra or different. Changes that are waiting to be loaded, and rows that
the target keeps on purpose, are counted separately and do not fail the comparison.`,
		Example: `  kmrun diff                                            # compare with the sources
  kmrun diff --context pr --against prod                # compare two contexts
  kmrun diff dim_part --against-table odi:dw.dim_part   # compare with a table that another tool fills` + selectorHelp,
		RunE: func(cmd *cobra.Command, selectors []string) error {
			result := &engine.DiffResult{Status: engine.Failed}
			err := a.withProject(func(p *engine.Project) (err error) {
				opts.Select, opts.ChangedSince, opts.Now, a.pipeline.files = a.selection(selectors), a.changedSince, a.now.Time, p.MappingFiles()
				if opts.Examples == 0 {
					opts.Examples = -1
				}
				result, err = p.Diff(cmd.Context(), opts)
				return err
			})
			a.pipeline.addDiffs(result.Mappings)
			return errors.Join(err, a.writeDiff(result, err))
		},
	}
	flags := cmd.Flags()
	flags.Var(nonEmptyFlag{&opts.Against}, "against", "compare with the same targets in this `CONTEXT`")
	flags.Var(nonEmptyFlag{&opts.AgainstTable}, "against-table", "compare one mapping's target with `[CONNECTION:]TABLE`")
	flags.Var(countFlag{&opts.Examples, 0}, "examples", "show this many example rows for each kind of difference")
	cmd.MarkFlagsMutuallyExclusive("against", "against-table")
	jobsFlag(cmd, &opts.Jobs, "how many mappings are compared at once (default: one per processor)")
	a.changedFlag(cmd)
	return a.reporting(cmd)
}

var diffCountNames = []string{"rows", "missing", "extra", "different", "waiting", "kept", "rejected"}

func diffCounts(m engine.MappingDiff) []int64 {
	return []int64{m.Rows, m.Missing, m.Extra, m.Different, m.Waiting, m.Kept, m.Rejected}
}

func (p *pipeline) addDiffs(diffs []engine.MappingDiff) {
	for _, m := range diffs {
		it := item{name: m.Name, place: diag.Pos{File: p.files[m.Name]}, status: m.Status, duration: milliseconds(m.DurationMS)}
		var parts []string
		for i, n := range diffCounts(m) {
			if n != 0 {
				parts = append(parts, grouped(n)+" "+diffCountNames[i])
			}
		}
		it.summary = strings.Join(parts, ", ")
		if m.Error != "" {
			it.messages = []string{strings.Join(slices.Concat([]string{m.Error}, differences(m), m.Notes), "\n")}
		}
		p.items = append(p.items, it)
	}
}

func (a *app) writeDiff(result *engine.DiffResult, failure error) error {
	if a.output == jsonOutput {
		report := struct {
			engine.DiffResult
			Error string `json:"error,omitempty"`
		}{DiffResult: engine.DiffResult{Status: result.Status, Mappings: orEmpty(result.Mappings)}}
		if failure != nil {
			report.Status, report.Error = engine.Failed, failure.Error()
		}
		return a.writeJSON(report)
	}
	spell := grouped
	if a.output == csvOutput {
		spell = digits
	}
	columns := append(textColumns("mapping", "status"), numberColumns(diffCountNames...)...)
	var rows [][]string
	var said remarkList
	for _, m := range result.Mappings {
		row := []string{m.Name, string(m.Status)}
		for _, n := range diffCounts(m) {
			row = append(row, spell(n))
		}
		rows = append(rows, row)
		said.add(m.Name, differences(m)...)
		said.addNotes(m.Name, m.Notes)
		if m.Status == engine.Skipped {
			said.add(m.Name, "skipped: "+m.Error)
		}
	}
	switch {
	case a.output == csvOutput:
		return a.writeTable(columns, rows)
	case len(rows) > 0:
		return a.writeStatusTable(columns, rows, said.lines(a.stdout), failure != nil)
	case failure == nil:
		_, err := fmt.Fprintln(a.stdout, "There was nothing to compare.")
		return err
	}
	return nil
}

// differences names the columns that differ, and shows the example rows.
func differences(m engine.MappingDiff) (remarks []string) {
	for _, c := range m.Columns {
		remarks = append(remarks, fmt.Sprintf("column %s differs in %s", c.Name, rowCount(c.Different)))
	}
	for _, example := range m.Examples {
		var key, values []string
		for _, cell := range example.Key {
			key = append(key, cell.Column+" = "+quotedValue(cell.Value))
		}
		for _, c := range example.Columns {
			values = append(values, fmt.Sprintf("%s is %s, expected %s", c.Column, quotedValue(c.Actual), quotedValue(c.Expected)))
		}
		remarks = append(remarks, strings.TrimSuffix(example.Kind+" "+strings.Join(key, ", ")+": "+strings.Join(values, "; "), ": "))
	}
	return remarks
}

// quotedValue tells NULL from text, and shows the spaces at a value's ends.
func quotedValue(value *string) string {
	if value == nil {
		return "NULL"
	}
	return "'" + strings.ReplaceAll(*value, "'", "''") + "'"
}
