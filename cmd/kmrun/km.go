package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/diag"
)

func (a *app) kmCommand() *cobra.Command {
	list := &cobra.Command{
		Use:   "list",
		Short: "List the built-in KMs and the project's own",
		Long:  "List the knowledge modules (KMs) that a mapping can use: the built-in ones, and the project's own.",
		Example: `  kmrun km list
  kmrun km show ikm/scd2   # see the options of one`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listKMs() },
	}
	return commandGroup("km", "List, show, create and test knowledge modules (KMs)", list, a.kmShowCommand(), a.kmNewCommand(), a.kmTestCommand())
}

func (a *app) kmShowCommand() *cobra.Command {
	var source, whole bool
	cmd := &cobra.Command{
		Use:   "show [KIND/]NAME",
		Short: "Print a KM with its options and steps",
		Long: `Print a KM's file. Comments below it list the KM's options and steps, including those that it inherits.
With --output csv, kmrun lists only the options. With --output json, it gives everything.`,
		Example: `  kmrun km show ikm/scd1 --resolved                        # see all the SQL that it uses
  kmrun km show ikm/merge --source > km/ikm/my_merge.sql   # start from a copy`,
		Args: oneArgument("KIND/NAME, such as ikm/merge"),
		RunE: func(_ *cobra.Command, args []string) error {
			km, err := a.findKM(args[0])
			switch {
			case err != nil:
				return err
			case source:
				return a.writeKM(km, km.Source)
			case whole:
				return a.writeKM(km, optionsComment(km)+resolved("step", km.Steps)+resolved("fragment", km.Fragments))
			}
			return a.writeKM(km, strings.TrimRight(km.Source, "\n")+"\n\n"+optionsComment(km)+stepsComment(km))
		},
	}
	cmd.Flags().BoolVar(&source, "source", false, "print only the KM's file")
	cmd.Flags().BoolVar(&whole, "resolved", false, "print every step and fragment that the KM uses, including imported, inherited and shared ones")
	cmd.MarkFlagsMutuallyExclusive("source", "resolved")
	return cmd
}

func (a *app) kmNewCommand() *cobra.Command {
	var extends string
	cmd := &cobra.Command{
		Use:   "new KIND/NAME",
		Short: "Write a new KM into the project",
		Long:  "Write a short, working KM to km/KIND/NAME.sql, for you to edit. The kinds are lkm, ckm, ikm, jkm, rkm and skm.",
		Example: `  kmrun km new ikm/audited --extends merge
  kmrun km test ikm/audited`,
		Args: oneArgument("KIND/NAME, such as ikm/mine"),
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := engine.NewKM(a.dir, args[0], extends)
			if err != nil {
				return err
			}
			if a.output != textOutput {
				return a.writeList("file", []string{file})
			}
			return a.writeAbout(file, "written; try it with: kmrun km test "+shellWord(args[0])+directoryFlag(a.dir))
		},
	}
	cmd.Flags().StringVar(&extends, "extends", "", "inherit the steps of the KM `NAME`")
	return cmd
}

func (a *app) kmTestCommand() *cobra.Command {
	var opts engine.KMTestOptions
	cmd := &cobra.Command{
		Use:   "test [KIND[/NAME]...]",
		Short: "Test KMs with the built-in scenarios of their kind",
		Long: `Test KMs with the built-in scenarios of their kind. The scenarios run in scratch databases: on embedded DuckDB, and
also on the warehouse's server if that is PostgreSQL.`,
		Example: `  kmrun km test               # the project's own KMs, or the built-in ones if it has none
  kmrun km test ikm/audited   # one KM`,
		RunE: func(cmd *cobra.Command, selectors []string) error {
			opts.Select, opts.Context = selectors, a.context
			results, err := engine.TestKMs(cmd.Context(), a.dir, opts)
			return errors.Join(err, a.writeTests(results, err))
		},
	}
	cmd.Flags().StringArrayVar(&opts.Connections, "connection", nil, "use the server of connection `NAME`, in place of the warehouse's; may be repeated")
	jobsFlag(cmd, &opts.Jobs, "how many KMs or engines are tested at once (default: one per processor)")
	return a.reporting(cmd)
}

func (a *app) listKMs() error {
	kms, err := engine.KMs(a.dir)
	if err != nil {
		return err
	}
	var rows [][]string
	for i, km := range kms {
		kms[i].Source, kms[i].Steps, kms[i].Fragments = "", nil, nil
		from := km.File
		if km.BuiltIn {
			from = "built in"
		}
		rows = append(rows, []string{km.Kind + "/" + km.Name, from, strings.Join(strings.Fields(km.Description), " ")})
	}
	if a.output == jsonOutput {
		return a.writeJSON(kms)
	}
	return a.writeTable(textColumns("km", "from", "description"), rows)
}

// findKM minds the mistakes of other KMs only if it has not found the one that is wanted.
func (a *app) findKM(name string) (engine.KM, error) {
	kms, err := engine.KMs(a.dir)
	var names, otherKinds []string
	var named engine.KM
	for _, km := range kms {
		full := km.Kind + "/" + km.Name
		if full == name {
			return km, nil
		}
		names = append(names, full)
		if km.Name == name {
			otherKinds, named = append(otherKinds, full), km
		}
	}
	if len(otherKinds) == 1 && err == nil {
		return named, nil
	}
	if otherKinds != nil {
		names = otherKinds
	}
	return engine.KM{}, cmp.Or(err, error(diag.Unknown(diag.Pos{}, "KM", name, names)))
}

func (a *app) writeKM(km engine.KM, text string) error {
	switch a.output {
	case jsonOutput:
		return a.writeJSON(km)
	case csvOutput:
		var rows [][]string
		for _, option := range km.Options {
			rows = append(rows, []string{option.Name, option.Type, option.Default, strings.Join(option.Values, " "), option.Help})
		}
		return a.writeTable(textColumns("option", "type", "default", "values", "help"), rows)
	}
	if a.stdout.terminal { // and otherwise exact, so that a copy is the same KM
		text = printableLines(text)
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

func optionsComment(km engine.KM) string {
	var rows [][]string
	for _, option := range km.Options {
		setting := "= " + option.Default
		if option.Required {
			setting = "required"
		} else if option.Default == "" {
			setting = ""
		}
		rows = append(rows, []string{option.Name, cmp.Or(strings.Join(option.Values, "|"), option.Type), setting, option.Help})
	}
	return commentTable("Options:", rows)
}

func stepsComment(km engine.KM) string {
	var rows [][]string
	for _, step := range km.Steps {
		rows = append(rows, []string{step.Name, step.Place, step.Attributes})
	}
	return commentTable("Steps, in order within each phase:", rows)
}

func resolved(kind string, sections []engine.KMStep) string {
	var text strings.Builder
	for _, s := range sections {
		marker := strings.TrimSpace(fmt.Sprintf("%s\n-- %s: %s %s", s.Comment, kind, s.Name, s.Attributes))
		fmt.Fprintf(&text, "\n-- from %s\n%s\n%s\n", s.Place, marker, s.Template)
	}
	return text.String()
}

func commentTable(title string, rows [][]string) string {
	if rows == nil {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Join(strings.Fields(cell), " ")
		}
		fmt.Fprintf(table, "--   %s\n", strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder takes anything
	return "-- " + title + "\n" + trailingSpace.ReplaceAllString(text.String(), "")
}

var trailingSpace = regexp.MustCompile(`(?m) +$`)
