package executor

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
)

// Functions asks a database how some functions behave.
func (w *workspace) Functions(ctx context.Context, connection string, names []string) (flow.Functions, error) {
	c, err := w.executor.connection(connection)
	if err != nil {
		return nil, err
	}
	if known := c.builtIn.Load(); known != nil && !slices.ContainsFunc(names, func(name string) bool { return (*known)[strings.ToLower(name)] == nil }) {
		return *known, nil
	}
	query := w.sql(connection).Functions(names)
	rows, err := w.ask(ctx, query)
	if err != nil || query.SQL == "" {
		return nil, err
	}
	all, builtIn := flow.Functions{}, flow.Functions{}
	var own []string
	for _, row := range rows {
		name := strings.ToLower(row["name"])
		all[name] = append(all[name], flow.Function{Clock: row["behaviour"] == "clock", Volatile: row["behaviour"] == "volatile", Definition: row["definition"]})
		builtIn[name] = all[name]
		if row["built_in"] != "true" {
			own = append(own, name)
		}
	}
	for _, name := range own {
		delete(builtIn, name)
	}
	c.builtIn.Store(&builtIn)
	return all, nil
}
