package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
)

func (a *app) journalStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show whether a journal is capturing, and how far behind its mappings are",
		Long: `Show whether each journal is capturing, and how much log the source keeps for it. For each mapping that reads the
journal, show how many changes are waiting (backlog) and the age of the oldest (lag).`,
		Example: `  kmrun journal status   # every journal
  kmrun journal status shop`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.withProject(func(p *engine.Project) error {
				if len(names) == 0 {
					names = p.Journals()
				}
				// One source that is down does not hide the other journals.
				var statuses []engine.JournalStatus
				var failures error
				for _, name := range names {
					status, err := p.JournalStatus(cmd.Context(), name)
					failures = errors.Join(failures, err)
					if err == nil {
						statuses = append(statuses, status)
					}
				}
				if statuses == nil && failures != nil {
					return failures
				}
				return errors.Join(failures, a.writeStatuses(statuses))
			})
		},
	}
}

func (a *app) writeStatuses(statuses []engine.JournalStatus) error {
	switch {
	case a.output == jsonOutput:
		for i := range statuses {
			statuses[i].Subscribers = orEmpty(statuses[i].Subscribers)
		}
		return a.writeJSON(orEmpty(statuses))
	case a.output == csvOutput:
		return a.writeRows(func(to engine.Receiver) error { return sendStatuses(to, statuses) })
	case len(statuses) == 0:
		_, err := fmt.Fprintln(a.stdout, "The project has no journals.")
		return err
	}
	for i, status := range statuses {
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		if err := a.writeStatusText(status); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) writeStatusText(status engine.JournalStatus) error {
	lines := []string{status.State}
	if status.JKM != "" {
		lines[0] += " (JKM " + status.JKM + ")"
	}
	lines = append(lines, journalProblems(status)...)
	if !status.CapturedAt.IsZero() {
		lines = append(lines, fmt.Sprintf("at position %s, captured at %s", grouped(status.Position), instant(status.CapturedAt)))
	}
	if status.RetainedBytes != nil {
		lines = append(lines, "the source retains "+size(*status.RetainedBytes)+" of log")
	}
	var rows [][]string
	for _, s := range status.Subscribers {
		name := s.Mapping
		if s.Removed {
			name += " (removed)"
			lines = append(lines, fmt.Sprintf("changes are kept for %s, which the project no longer has; release them with: kmrun journal unsubscribe %s %s%s",
				s.Mapping, shellWord(status.Name), shellWord(s.Mapping), a.projectFlags()))
		}
		lag := time.Duration(s.LagSeconds * float64(time.Second)).Round(time.Second)
		rows = append(rows, []string{name, s.Table, s.Target, grouped(s.Position), grouped(s.Backlog), lag.String()})
	}
	if err := a.writeAbout(status.Name, lines...); err != nil || rows == nil {
		return err
	}
	fmt.Fprintln(a.stdout)
	columns := append(textColumns("mapping", "table", "target"), numberColumns("position", "backlog", "lag")...)
	return a.writeTable(columns, rows)
}

func journalProblems(status engine.JournalStatus) (lines []string) {
	if status.Problem != "" {
		lines = append(lines, status.Problem)
	}
	for _, table := range slices.Sorted(maps.Keys(status.StoppedTables)) {
		lines = append(lines, table+" is stopped, since "+status.StoppedTables[table])
	}
	return lines
}

// sendStatuses gives one row for each subscriber, and one for a journal that has none. What does not apply is NULL.
func sendStatuses(to engine.Receiver, statuses []engine.JournalStatus) error {
	columns := textColumns("journal", "jkm", "state", "problem", "position", "captured_at", "retained_bytes",
		"mapping", "table", "target", "mapping_position", "backlog", "lag_seconds", "removed")
	if err := to.Columns(columns); err != nil {
		return err
	}
	for _, status := range statuses {
		for _, row := range statusRows(status) {
			values := slices.Repeat([]engine.Value{{Null: true}}, len(columns))
			for i, text := range row {
				values[i] = engine.Value{Text: text, Null: text == ""}
			}
			if err := to.Row(values); err != nil {
				return err
			}
		}
	}
	return nil
}

func statusRows(status engine.JournalStatus) [][]string {
	var capturedAt, retained string
	if !status.CapturedAt.IsZero() {
		capturedAt = instant(status.CapturedAt)
	}
	if status.RetainedBytes != nil {
		retained = digits(*status.RetainedBytes)
	}
	journal := []string{status.Name, status.JKM, status.State, strings.Join(journalProblems(status), "\n"), digits(status.Position), capturedAt, retained}
	if len(status.Subscribers) == 0 {
		return [][]string{journal}
	}
	var rows [][]string
	for _, s := range status.Subscribers {
		rows = append(rows, slices.Concat(journal, []string{s.Mapping, s.Table, s.Target, digits(s.Position),
			digits(s.Backlog), strconv.FormatFloat(s.LagSeconds, 'f', -1, 64), strconv.FormatBool(s.Removed)}))
	}
	return rows
}
