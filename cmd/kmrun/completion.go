package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
)

// offer gives the candidates for a word, after the arguments before it.
type offer func(names engine.Names, args []string, word string) []string

func (a *app) completing(candidates offer) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
		fitting := slices.DeleteFunc(candidates(engine.NamesIn(a.dir, a.context), args, word), func(candidate string) bool {
			return !strings.HasPrefix(candidate, word) || printable(candidate) != candidate
		})
		if len(fitting) > 0 && strings.ContainsAny(fitting[0][len(fitting[0])-1:], "=/") {
			return fitting, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return fitting, cobra.ShellCompDirectiveNoFileComp
	}
}

func around(prefix string, names []string, suffix string) []string {
	whole := make([]string, len(names))
	for i, name := range names {
		whole[i] = prefix + name + suffix
	}
	return whole
}

func offerSelectors(n engine.Names, _ []string, word string) []string {
	selectors := slices.Concat(n.Mappings, around("tag:", n.Tags, ""))
	if strings.HasPrefix(word, "+") {
		return around("+", selectors, "")
	}
	return selectors
}

func offerMappings(n engine.Names, _ []string, _ string) []string { return n.Mappings }
func offerContexts(n engine.Names, _ []string, _ string) []string { return n.Contexts }
func offerKMs(n engine.Names, _ []string, _ string) []string      { return n.KMs }

// offerParents gives the KMs of the kind that the first argument has.
func offerParents(n engine.Names, args []string, _ string) (parents []string) {
	for _, km := range n.KMs {
		if kind, name, _ := strings.Cut(km, "/"); len(args) == 0 || strings.HasPrefix(args[0], kind+"/") {
			parents = append(parents, name)
		}
	}
	return parents
}

func offerKinds(n engine.Names, _ []string, _ string) (kinds []string) {
	for _, km := range n.KMs {
		kinds = append(kinds, km[:strings.Index(km, "/")+1])
	}
	return slices.Compact(kinds)
}

// addCompletion goes by what the commands' usage calls their arguments, and by the names of their flags.
func (a *app) addCompletion(cmd *cobra.Command) {
	arguments := map[string]offer{"SELECTOR...": offerSelectors, "MAPPING": offerMappings, "KIND/NAME": offerKMs, "KIND/NAME...": offerKMs}
	if cmd.HasParent() && cmd.Parent().Name() == "journal" {
		arguments["NAME"] = func(n engine.Names, _ []string, _ string) []string { return n.Journals }
	} else if cmd.Name() == "new" {
		arguments["KIND/NAME"] = offerKinds
	}
	usage := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(cmd.Use))[1:]
	if len(usage) > 0 && arguments[usage[0]] != nil {
		cmd.ValidArgsFunction = a.completing(func(n engine.Names, args []string, word string) []string {
			at := min(len(args), len(usage)-1)
			if at < len(args) && !strings.HasSuffix(usage[at], "...") || arguments[usage[at]] == nil {
				return nil
			}
			return arguments[usage[at]](n, args, word)
		})
	}
	for name, candidates := range map[string]offer{
		"context": offerContexts, "defer": offerContexts, "mapping": offerMappings, "km-context": offerMappings, "extends": offerParents,
		"connection": func(n engine.Names, _ []string, _ string) []string { return n.Connections },
		"var":        func(n engine.Names, _ []string, _ string) []string { return around("", n.Vars, "=") },
		"output":     func(engine.Names, []string, string) []string { return []string{"text", "json", "csv"} },
		"rkm":        func(n engine.Names, _ []string, word string) []string { return offerParents(n, []string{"rkm/"}, word) },
	} {
		if cmd.LocalFlags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, a.completing(candidates)) // it fails only for a flag that has one
		}
	}
	for _, member := range cmd.Commands() {
		a.addCompletion(member)
	}
}
