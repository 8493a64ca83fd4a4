package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/diag"
)

// pipeline gathers a command's outcome for the reports that a CI system reads.
type pipeline struct {
	// files holds each mapping's file.
	files map[string]string
	items []item
}

// item is the outcome of a mapping, a test or a mistake.
type item struct {
	group, name string
	// place is where it is written, which is where a message points that has no place of its own.
	place    diag.Pos
	status   engine.Status
	duration time.Duration
	// summary is one line, and messages say why it failed or was skipped.
	summary            string
	messages, warnings []string
}

func messagesOf(err error) (messages []string) {
	var parts diag.List
	parts.Add(err)
	for _, part := range parts {
		messages = append(messages, part.Error())
	}
	return messages
}

func (p *pipeline) addResult(result *engine.Result, counts []count) {
	for _, m := range result.Mappings {
		it := item{name: m.Name, place: diag.Pos{File: p.files[m.Name]}, status: m.Status, duration: milliseconds(m.DurationMS)}
		var parts []string
		for _, c := range counts {
			if n := c.of(m); n != 0 {
				parts = append(parts, grouped(n)+" "+c.name)
			}
		}
		it.summary = strings.Join(parts, ", ")
		if m.Error != "" {
			it.messages = []string{m.Error}
		}
		for _, rule := range m.Rules {
			switch {
			case rule.Violations == 0 || m.Status != engine.Succeeded:
			case rule.Audit:
				it.warnings = append(it.warnings, fmt.Sprintf("audit %s failed with %s", rule.Name, rowCount(rule.Violations)))
			default:
				it.warnings = append(it.warnings, fmt.Sprintf("%s broke rule %s", rowCount(rule.Violations), rule.Name))
			}
		}
		p.items = append(p.items, it)
	}
}

func (p *pipeline) addTests(results []engine.TestResult) {
	for _, r := range results {
		it := item{group: r.Subject + " on " + r.Engine, name: r.Name, place: diag.Pos{File: r.File, Line: r.Line}, status: r.Status,
			duration: milliseconds(r.DurationMS), messages: messagesOf(r.Err)}
		if r.Status == engine.Skipped {
			it.messages = []string{r.Error}
		}
		p.items = append(p.items, it)
	}
}

func (p *pipeline) addVerdicts(verdicts []engine.Verdict) {
	for _, v := range verdicts {
		it := item{name: v.Mapping, place: diag.Pos{File: p.files[v.Mapping]}, status: engine.Succeeded}
		if v.Mistakes != nil {
			it.status, it.messages = engine.Failed, messagesOf(v.Mistakes)
		} else if v.Unchecked != nil {
			it.status, it.messages = engine.Skipped, []string{"its SQL was not checked: " + v.Unchecked.Error()}
		}
		p.items = append(p.items, it)
	}
}

// addFailure keeps a command that has failed from being reported as a success.
func (p *pipeline) addFailure(failure error) {
	if slices.ContainsFunc(p.items, func(it item) bool { return it.status == engine.Failed }) {
		return
	}
	messages := messagesOf(failure)
	for i, m := range mistakesIn(failure) {
		it := item{name: "the project", place: diag.Pos{File: m.File, Line: m.Line, Col: m.Col}, status: engine.Failed, messages: messages[i : i+1]}
		if m.File != "" {
			it.name = it.place.String()
		}
		p.items = append(p.items, it)
	}
}

func (p *pipeline) count(status engine.Status) (n int) {
	for _, it := range p.items {
		if it.status == status {
			n++
		}
	}
	return n
}

// reporting gives a command --junit, and has it report to GitHub Actions when it runs there.
func (a *app) reporting(cmd *cobra.Command) *cobra.Command {
	var path string
	cmd.Flags().StringVar(&path, "junit", "", "also write the results to `FILE`, as JUnit XML")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var junit *os.File
		// The file is made first, so that a bad path costs no run, and a killed run leaves no earlier one's report.
		if path != "" {
			if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
				junit, err = os.Create(path)
			}
			if err != nil {
				return diag.Invalidf(diag.Pos{}, "--junit: %w", err)
			}
		}
		started := time.Now()
		err = run(cmd, args)
		a.pipeline.addFailure(err)
		if junit != nil {
			err = errors.Join(err, a.writeJUnit(junit, cmd.CommandPath(), started), junit.Close())
		}
		if a.github != nil {
			err = errors.Join(err, a.reportToGitHub(cmd.CommandPath()))
		}
		return err
	}
	return cmd
}
