package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

type outputFlag string

const (
	textOutput outputFlag = "text"
	jsonOutput outputFlag = "json"
	csvOutput  outputFlag = "csv"
)

func (f *outputFlag) Type() string   { return "text|json|csv" }
func (f *outputFlag) String() string { return string(*f) }

func (f *outputFlag) Set(text string) error {
	switch format := outputFlag(text); format {
	case textOutput, jsonOutput, csvOutput:
		*f = format
		return nil
	}
	return errors.New("use text, json or csv")
}

// pairsFlag takes one NAME=VALUE each time, so that a value may hold commas and quotes.
type pairsFlag map[string]string

func (f *pairsFlag) Type() string   { return "NAME=VALUE" }
func (f *pairsFlag) String() string { return "" }

func (f *pairsFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("write NAME=VALUE")
	}
	if *f == nil {
		*f = pairsFlag{}
	}
	(*f)[name] = value
	return nil
}

type timeFlag struct{ time.Time }

func (f *timeFlag) Type() string   { return "TIME" }
func (f *timeFlag) String() string { return "" }

func (f *timeFlag) Set(text string) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if f.Time, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	return errors.New("write a date, or a time with its zone, as in 2026-01-31T08:30:00Z")
}

// countFlag is a whole number with a lower bound.
type countFlag struct {
	to    *int
	least int
}

func (f countFlag) Type() string   { return "N" }
func (f countFlag) String() string { return strconv.Itoa(*f.to) }

func (f countFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < f.least {
		return fmt.Errorf("use a whole number, %d or more", f.least)
	}
	*f.to = n
	return nil
}

// jobsFlag gives a command --jobs.
func jobsFlag(cmd *cobra.Command, to *int, help string) {
	cmd.Flags().VarP(countFlag{to, 1}, "jobs", "j", help)
}

// dialectFlag gives a command that can plan offline --dialect.
func dialectFlag(cmd *cobra.Command, to *map[string]string) {
	cmd.Flags().Var((*pairsFlag)(to), "dialect", "with --offline, say which kind of database a connection is, as in crm=oracle; may be repeated")
}

// changedFlag gives a command that takes selectors --changed-since and --exclude.
func (a *app) changedFlag(cmd *cobra.Command) {
	a.excludeFlag(cmd)
	cmd.Flags().Var(nonEmptyFlag{&a.changedSince}, "changed-since", "choose only the mappings that have changed since `GIT_REF`, and their dependants")
}

func (a *app) excludeFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.excluded, "exclude", nil, "leave out the mappings that `SELECTOR` chooses; may be repeated")
}

// deferFlag gives a command that reads tables --defer.
func (a *app) deferFlag(cmd *cobra.Command) {
	cmd.Flags().Var(nonEmptyFlag{&a.deferTo}, "defer", "read from `CONTEXT` the tables of the mappings that are not chosen")
}

// periodFlags gives a command --from and --to.
func (a *app) periodFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&a.from, "from", "reload periods, starting at this date or time")
	cmd.Flags().Var(&a.to, "to", "reload periods, up to but not including this date or time")
}

// nonEmptyFlag refuses what a pipeline's unset variable leaves, which would otherwise choose everything.
type nonEmptyFlag struct{ to *string }

func (f nonEmptyFlag) Type() string   { return "string" }
func (f nonEmptyFlag) String() string { return *f.to }

func (f nonEmptyFlag) Set(text string) error {
	*f.to = text
	if text == "" {
		return errors.New("the value is empty")
	}
	return nil
}

// timeoutFlag is a time above zero.
type timeoutFlag struct{ to *time.Duration }

func (timeoutFlag) Type() string { return "TIME" }

func (f timeoutFlag) String() string {
	if *f.to == 0 {
		return ""
	}
	return f.to.String()
}

func (f timeoutFlag) Set(text string) (err error) {
	if *f.to, err = time.ParseDuration(text); err != nil || *f.to <= 0 {
		return errors.New("write a duration such as 90s, 10m or 1h30m")
	}
	return nil
}
