package main

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/engine/diag"
)

func (a *app) kmCommand() *cobra.Command {
	return commandGroup("km", "List and show knowledge modules", &cobra.Command{
		Use:   "list",
		Short: "List the built-in KMs and the project's",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return a.listKMs() },
	}, &cobra.Command{
		Use:     "show KIND/NAME",
		Short:   "Print a KM's file",
		Long:    "Print a KM's file. As CSV, list its options, the inherited ones included; as JSON, give both.",
		Example: "  kmrun km show ikm/merge > my_merge.sql",
		Args:    oneArgument("KIND/NAME, such as ikm/merge"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.showKM(args[0]) },
	})
}

func (a *app) listKMs() error {
	kms, err := engine.KMs(a.dir)
	if err != nil {
		return err
	}
	var rows [][]string
	for i, km := range kms {
		kms[i].Source = ""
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

func (a *app) showKM(name string) error {
	kms, err := engine.KMs(a.dir)
	if err != nil {
		return err
	}
	var names, otherKinds []string
	for _, km := range kms {
		full := km.Kind + "/" + km.Name
		if full == name {
			return a.writeKM(km)
		}
		if names = append(names, full); km.Name == name {
			otherKinds = append(otherKinds, full)
		}
	}
	if otherKinds != nil {
		names = otherKinds
	}
	return diag.Unknown(diag.Pos{}, "KM", name, names)
}

func (a *app) writeKM(km engine.KM) error {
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
	source := km.Source // exact when redirected, so that the copy is the same KM
	if a.stdout.terminal {
		source = printableLines(source)
	}
	_, err := io.WriteString(a.stdout, source)
	return err
}
