package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// findTarget gets the connections ready, and the name that the target is locked by.
func (w *workspace) findTarget(ctx context.Context) error {
	for _, connection := range []string{w.setting.TargetConn, w.setting.Staging} {
		if err := w.ensureStore(ctx, connection); err != nil {
			return err
		}
	}
	return w.qualifyTarget(ctx)
}

func (w *workspace) lockName() string { return targetLock(w.job.TargetKey(w.setting.Target)) }

func targetLock(key string) string { return "kmrun target " + strings.ToLower(key) }

// lock takes the target's lock. Nothing is read before that, so a run sees all that the one before it wrote.
func (w *workspace) lock(ctx context.Context, waiting func()) error {
	stateSession, err := w.session(ctx, w.stateConn(), false)
	if err != nil {
		return err
	}
	if err := stateSession.Lock(ctx, w.lockName(), waiting); err != nil {
		return err
	}
	return w.commit.recoverTarget(ctx, waiting)
}

// qualifyTarget gives the target's name a schema, so that every way of writing it takes the same lock.
func (w *workspace) qualifyTarget(ctx context.Context) error {
	target := w.job.Mapping.Target.Table
	if target == nil {
		return nil
	}
	w.setting.Target = w.commit.lockedName(target.Name)
	if target.Name.Schema != "" {
		return nil
	}
	tables, err := w.Tables(ctx, w.setting.TargetConn, target.Name)
	if err != nil {
		return err
	}
	clear(w.tables)
	if tables[0] != nil {
		w.setting.Target = tables[0].Name
		return nil
	}
	sql := w.onTarget()
	rows, err := w.ask(ctx, sql.DefaultSchema())
	if err != nil {
		return err
	}
	w.setting.Target.Schema = sql.Names.Dialect.Fold(rows[0]["name"])
	if w.setting.Target.Schema == "" {
		return diag.Invalidf(target.Pos, "connection %s has no default schema", w.setting.TargetConn).WithHint("write the target as SCHEMA.%s", target.Name)
	}
	return nil
}

// resolveTarget spells the target as the catalog does. It reads the mapping's other tables in the same round trip.
func (w *workspace) resolveTarget(ctx context.Context) error {
	m, targetConn := w.job.Mapping, w.setting.TargetConn
	if m.Target.Table == nil {
		return nil
	}
	sql := w.onTarget()
	names := []dialect.TableName{w.setting.Target, sql.Names.Errors(m.Name)}
	if m.Source.Table != nil && m.Source.Connection == targetConn {
		names = append(names, m.Source.Table.Name)
	}
	tables, err := w.Tables(ctx, targetConn, names...)
	if err != nil {
		return err
	}
	if tables[0] != nil {
		w.setting.Target = tables[0].Name
		return nil
	}
	if limit := sql.Names.Dialect.Features().MaxName; len(w.setting.Target.Name) > limit || len(w.setting.Target.Schema) > limit {
		return diag.Invalidf(m.Target.Pos, "the target's name is longer than the database's %d bytes", limit)
	}
	w.setting.Target.Name = sql.Names.Dialect.Fold(w.setting.Target.Name)
	schemas, err := w.schemas(ctx, targetConn)
	known := slices.Sorted(maps.Keys(schemas))
	for _, schema := range known {
		if !schemas[w.setting.Target.Schema] && strings.EqualFold(schema, w.setting.Target.Schema) {
			w.setting.Target.Schema = schema
		}
	}
	w.setting.NewSchema = !schemas[w.setting.Target.Schema]
	return err
}

// readState reads what the mapping's last run left.
func (w *workspace) readState(ctx context.Context) error {
	if err := w.identifyLake(ctx); err != nil {
		return err
	}
	sql := w.onState()
	states, err := w.states(ctx, sql)
	if err != nil {
		return err
	}
	w.job.Inherit(&w.setting, states)
	if w.setting.State == nil && w.tables[tableKey{w.setting.TargetConn, w.setting.Target}] != nil {
		if err := w.findOtherTargets(ctx); err != nil {
			return err
		}
	}
	if err := w.commit.identify(ctx); err != nil {
		return err
	}
	if err := w.job.ReadSliceStatus(ctx, w, &w.setting, func(slice string) (bool, error) { return w.anyRow(ctx, w.setting.TargetConn, slice) }); err != nil {
		return err
	}
	if incremental := w.job.Mapping.Source.Incremental; incremental == nil || !incremental.Files {
		return nil
	}
	rows, err := w.ask(ctx, sql.ForMapping(cmp.Or(w.setting.Former, sql.Mapping)).ReadFiles())
	for _, row := range rows {
		size, modified := store.Bigint(row["bytes"]), store.Bigint(row["modified_ns"])
		w.setting.Loaded = append(w.setting.Loaded, store.File{Path: row["path"], Size: size, Modified: modified, Digest: row["digest"], RunID: row["run_id"]})
	}
	return err
}

// findOtherTargets lists what the mapping has loaded before, under this name or one that has left the project.
func (w *workspace) findOtherTargets(ctx context.Context) error {
	rows, err := w.ask(ctx, w.onState().OtherTargets(w.job.Origin()))
	for _, row := range rows {
		another := func(m *mapping.Mapping) bool { return m != w.job.Mapping && m.Name == row["mapping"] }
		if !slices.ContainsFunc(w.executor.Planner.Project.Mappings, another) {
			w.setting.Elsewhere = append(w.setting.Elsewhere, strings.TrimSuffix(row["target"], "@"+w.setting.Lake))
		}
	}
	return err
}

// StateOf implements job.StateReader.
func (w *workspace) StateOf(ctx context.Context, connection string, target dialect.TableName, name string) (*store.State, error) {
	theirs := *w
	theirs.setting = job.Setting{TargetConn: connection}
	// kmrun may never have written to another connection.
	if theirs.stateConn() != w.stateConn() {
		if stored, err := w.knowsStore(ctx, theirs.stateConn()); !stored {
			return nil, err
		}
	}
	if err := theirs.identifyLake(ctx); err != nil {
		return nil, err
	}
	states, err := w.states(ctx, theirs.onState().ForTarget(strings.TrimSuffix(target.String()+"@"+theirs.setting.Lake, "@")))
	return states[name], err
}

// states reads the state of each mapping that has loaded a target.
func (w *workspace) states(ctx context.Context, sql store.Statements) (map[string]*store.State, error) {
	stored, err := w.storedStates(ctx, sql)
	delete(stored, store.IntentRow) // only a run settles it
	states := map[string]*store.State{}
	for name, text := range stored {
		states[name] = &store.State{}
		if err := json.Unmarshal([]byte(text), states[name]); err != nil {
			return nil, fmt.Errorf("the state of mapping %s in %s is damaged: %w", name, sql.Names.Table("state"), err)
		}
	}
	return states, err
}

// storedStates gives the JSON of all that the table state has about a target, by mapping.
func (w *workspace) storedStates(ctx context.Context, sql store.Statements) (map[string]string, error) {
	if stored, read := w.readStates[stateKey{sql.Connection, sql.Target}]; read {
		return maps.Clone(stored), nil
	}
	rows, err := w.ask(ctx, sql.ReadState())
	stored := make(map[string]string, len(rows))
	for _, row := range rows {
		stored[row["mapping"]] = row["state"]
	}
	return stored, err
}
