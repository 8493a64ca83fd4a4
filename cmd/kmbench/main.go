// Command kmbench times kmrun against hand-written SQL and psql, on data and servers of its own making.
//
//	go run ./cmd/kmbench                       # the headline cases
//	go run ./cmd/kmbench --rows 10000000 scd2  # one case, larger
//	go run ./cmd/kmbench --turns 1 pair-       # every case whose name starts so
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// minRows leaves the cases that take a tenth of the rows at least one changed, one new and one gone.
const minRows = 1000

type options struct {
	rows, turns            int
	seconds, rate          int
	kmrun                  string
	list, api, steps, keep bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use:   "kmbench [CASE...]",
		Short: "Time kmrun against hand-written SQL and psql",
		Long: "Time kmrun and a baseline in turns, check that their results agree, and print a Markdown table.\n\n" +
			"A CASE is a name, the start of some names, or `all`. With none, the headline cases run.\n" +
			"The exit status is 1 if a case fails or the results differ; a missed target is only marked.",
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, names []string) error {
			if opts.list && len(names) == 0 {
				names = []string{everyCase}
			}
			cases, err := choose(allCases(), names)
			switch {
			case err != nil:
				return err
			case opts.rows < minRows || opts.turns < 1:
				return fmt.Errorf("--rows must be at least %d, and --turns at least 1", minRows)
			case opts.steps && !opts.api:
				return errors.New("--steps needs --api")
			case opts.list:
				return listCases(cmd.OutOrStdout(), cases)
			}
			return benchmark(cmd.Context(), opts, cases, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&opts.rows, "rows", 1_000_000, "rows in the source")
	flags.IntVar(&opts.turns, "turns", 3, "how often each side is timed")
	flags.IntVar(&opts.seconds, "seconds", 0, "how long a stream is watched (default: each case's own)")
	flags.IntVar(&opts.rate, "rate", 2000, "pgbench's transactions a second, in the stream cases")
	flags.StringVar(&opts.kmrun, "kmrun", "", "the `PATH` of the kmrun to time (default: build it)")
	flags.BoolVar(&opts.list, "list", false, "list the cases")
	flags.BoolVar(&opts.api, "api", false, "also time kmrun in this process, through package engine")
	flags.BoolVar(&opts.steps, "steps", false, "with --api, show the time of each step")
	flags.BoolVar(&opts.keep, "keep", false, "after each case, show its URL and project folder and wait for Enter")
	addReplay(cmd)
	return cmd
}

// benchmark goes on after a case that fails, and reports what it has even when interrupted.
func benchmark(ctx context.Context, opts options, cases []benchCase, stdout, stderr io.Writer) (err error) {
	l, err := openLab(ctx, opts, stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	var outcomes []outcome
	var failures []error
	for _, c := range cases {
		if ctx.Err() != nil {
			break
		}
		o := l.measure(ctx, c)
		outcomes = append(outcomes, o)
		if o.failed() {
			failures = append(failures, fmt.Errorf("%s: %w", c.name, o.err))
		}
	}
	_, err = io.WriteString(stdout, report(opts, l.postgres.version, outcomes))
	return errors.Join(append(failures, err, ctx.Err())...)
}
