package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

const everyCase = "all"

// choose gives the cases that names stand for. A case's own name stands for it alone, though others start with it.
func choose(cases []benchCase, names []string) ([]benchCase, error) {
	chosen := map[string]bool{}
	for _, name := range names {
		exact := slices.ContainsFunc(cases, func(c benchCase) bool { return c.name == name })
		found := false
		for _, c := range cases {
			if name == everyCase || c.name == name || !exact && strings.HasPrefix(c.name, name) {
				chosen[c.name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no case's name starts with %q; see --list", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(cases), func(c benchCase) bool {
		return !chosen[c.name] && (len(names) > 0 || !c.headline)
	}), nil
}

func listCases(to io.Writer, cases []benchCase) error {
	var lines strings.Builder
	for _, c := range cases {
		mark := ""
		if c.headline {
			mark = "headline"
		}
		fmt.Fprintf(&lines, "%s\t%s\t%s\n", c.name, mark, c.about)
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, lines.String()); err != nil {
		return err
	}
	return table.Flush()
}
