package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A column that leaves a mapping stays in its target, with values that get older every day. So the mappings that read the
// target are described as if the column were gone, and the database says whether they need it.

// output is what a mapping writes in its target, and what it has stopped writing.
type output struct {
	// table is the target's name as the catalog spells it.
	table         string
	written, left []string
}

// withoutLeft is a catalog that lacks the columns which some mappings no longer write.
type withoutLeft struct {
	job.Catalog
	outputs map[*mapping.Mapping][]output
	// hidden says in words what has been left out of the answers so far.
	hidden map[string]bool
}

// describe describes the workspace's mapping. Planned holds the outputs of parents that have not run as they are now.
func (w *workspace) describe(ctx context.Context, catalog job.Catalog, planned map[*mapping.Mapping][]output) (*plan.Description, error) {
	outputs, err := w.parentOutputs(ctx, planned)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(outputs))...), func(o output) bool { return len(o.left) > 0 }) {
		return plan.Describe(ctx, w.job, catalog, w.setting)
	}
	without := withoutLeft{catalog, outputs, map[string]bool{}}
	description, err := plan.Describe(ctx, w.job, without, w.setting)
	mistake, placed := errors.AsType[*diag.Error](err)
	if !placed || mistake.Kind != diag.Invalid || len(without.hidden) == 0 {
		return description, err
	}
	if _, err := plan.Describe(ctx, w.job, catalog, w.setting); err != nil {
		return nil, err
	}
	return nil, diag.Invalidf(mistake.Pos, "this SQL reads a column whose values are out of date: %s", strings.Join(slices.Sorted(maps.Keys(without.hidden)), "; ")).
		WithHint("read another column, or map this one again; to keep its old values on purpose, map it as {expr: \"NULL\", on_change: keep}")
}

// parentOutputs adds to the planned outputs those that the other parents' states record.
func (w *workspace) parentOutputs(ctx context.Context, planned map[*mapping.Mapping][]output) (map[*mapping.Mapping][]output, error) {
	project, own := w.executor.Planner.Project, w.job.Mapping
	outputs, unplanned := map[*mapping.Mapping][]output{}, map[string][]*mapping.Mapping{}
	tables, connections := own.Reads()
	for _, table := range tables {
		connections = append(connections, table.Connection)
	}
	for _, parent := range project.Parents(own) {
		target := parent.Target.Table
		switch known, isPlanned := planned[parent]; {
		case w.setting.CheckOnly || target == nil || slices.Contains(project.Writers(target), own):
		case isPlanned:
			outputs[parent] = known
		case target.Connection == w.setting.TargetConn || slices.Contains(connections, target.Connection):
			unplanned[w.stateConnOf(target.Connection)] = append(unplanned[w.stateConnOf(target.Connection)], parent)
		}
	}
	for connection, parents := range unplanned {
		// A source's login need not be allowed to read the work schema there.
		if err := w.readOutputs(ctx, connection, parents, outputs); err != nil && connection == w.stateConn() {
			return nil, err
		}
	}
	return outputs, nil
}

func (w *workspace) readOutputs(ctx context.Context, connection string, parents []*mapping.Mapping, outputs map[*mapping.Mapping][]output) error {
	if known, err := w.knowsStore(ctx, connection); err != nil || !known {
		return err
	}
	var names []string
	for _, parent := range parents {
		names = append(names, parent.Name)
	}
	rows, err := w.ask(ctx, w.sql(connection).ReadStates(names))
	for _, row := range rows {
		var state store.State
		if json.Unmarshal([]byte(row["state"]), &state) != nil {
			continue // that mapping's own run reports it
		}
		parent := parents[slices.Index(names, row["mapping"])]
		table := row["target"]
		if w.isLake(parent.Target.Table.Connection) {
			table = table[:max(strings.LastIndex(table, "@"), 0)]
		}
		outputs[parent] = append(outputs[parent], output{table, slices.Collect(maps.Keys(state.Columns)), state.Left})
	}
	return err
}

// knowsStore is hasStore, which need not ask where a run has made sure of it.
func (w *workspace) knowsStore(ctx context.Context, name string) (bool, error) {
	c, err := w.executor.connection(name)
	if err != nil {
		return false, err
	}
	c.mu.Lock()
	ready := c.ready
	c.mu.Unlock()
	if ready {
		return true, nil
	}
	return w.hasStore(ctx, name)
}

// narrow gives a table without the columns that its writers have left and none of them writes, or nil if it has none.
func (c withoutLeft) narrow(connection string, table *dialect.Table) *dialect.Table {
	if table == nil {
		return nil
	}
	leftBy, written := map[string]string{}, []string{}
	for writer, outputs := range c.outputs {
		for _, o := range outputs {
			if o.table != table.Name.String() || writer.Target.Table.Connection != connection {
				continue
			}
			for _, name := range o.left {
				leftBy[name] = max(leftBy[name], writer.Name)
			}
			written = append(written, o.written...)
		}
	}
	narrowed := *table
	narrowed.Columns = slices.DeleteFunc(slices.Clone(table.Columns), func(column dialect.Column) bool {
		left := leftBy[column.Name] != "" && !slices.Contains(written, column.Name)
		if left {
			c.hidden[fmt.Sprintf("mapping %s no longer writes column %s of %s", leftBy[column.Name], column.Name, table.Name)] = true
		}
		return left
	})
	if len(narrowed.Columns) == len(table.Columns) {
		return nil
	}
	return &narrowed
}

func (c withoutLeft) Tables(ctx context.Context, connection string, names ...dialect.TableName) ([]*dialect.Table, error) {
	tables, err := c.Catalog.Tables(ctx, connection, names...)
	for i, table := range tables {
		if narrowed := c.narrow(connection, table); narrowed != nil {
			tables[i] = narrowed
		}
	}
	return tables, err
}

// Describe lets the narrowed tables stand in for those that a query names.
func (c withoutLeft) Describe(ctx context.Context, connection, query string) ([]dialect.Column, error) {
	d, err := c.Dialect(connection)
	if err != nil {
		return nil, err
	}
	standIns := func(narrow bool) string {
		return withStandIns(d, query, func(name dialect.TableName) *dialect.Table {
			table := c.parentTable(ctx, connection, name)
			if narrowed := c.narrow(connection, table); narrowed == nil || narrow {
				return narrowed
			}
			return table
		})
	}
	narrowed := standIns(true)
	columns, err := c.Catalog.Describe(ctx, connection, narrowed)
	if err == nil || narrowed == query {
		return columns, err
	}
	// A stand-in has no key, for one. If it fails with all its columns too, then none of those is the cause.
	if _, whole := c.Catalog.Describe(ctx, connection, standIns(false)); whole != nil {
		return c.Catalog.Describe(ctx, connection, query)
	}
	return nil, err
}

// parentTable looks up a name in a query, if it may be that of a parent's target.
func (c withoutLeft) parentTable(ctx context.Context, connection string, name dialect.TableName) *dialect.Table {
	for writer := range c.outputs {
		if strings.EqualFold(writer.Target.Table.Name.Name, name.Name) {
			if tables, err := c.Catalog.Tables(ctx, connection, name); err == nil { // describing the query reports a failure
				return tables[0]
			}
		}
	}
	return nil
}
