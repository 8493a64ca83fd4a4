package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// maxNameInID leaves room after a journal's ID for the names that a JKM makes of it.
const maxNameInID = 24

// Problem is something that keeps a journal from working, and the statement or step that fixes it.
type Problem struct {
	Text, Fix string
}

// Check looks for problems without changing anything.
func (j *Journal) Check(ctx context.Context) ([]Problem, error) {
	_, problems, err := j.examine(ctx, j.listed())
	if j.state.Status == store.Broken {
		problems = append(problems, Problem{Text: j.state.Problem, Fix: "kmrun run --reload"})
	}
	return append(problems, j.Stopped()...), err
}

// listed gives the tables that the project lists, by key.
func (j *Journal) listed() map[string]dialect.TableName {
	names := map[string]dialect.TableName{}
	for i := range j.spec.Tables {
		names[Key(&j.spec.Tables[i])] = j.spec.Tables[i].Name
	}
	return names
}

// examine describes some tables and runs the checks of the project's JKM.
func (j *Journal) examine(ctx context.Context, names map[string]dialect.TableName) (*jkm, []Problem, error) {
	k, err := j.bind(j.spec.JKM)
	if err != nil {
		return nil, nil, err
	}
	if err := j.connect(ctx); err != nil {
		return nil, nil, err
	}
	missing, err := k.describe(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	var problems []Problem
	for _, name := range missing {
		known, err := j.Connections.TableNames(ctx, j.spec.Connection)
		if err != nil {
			return nil, nil, err
		}
		problems = append(problems, Problem{Text: fmt.Sprintf("connection %s has no table %s", j.spec.Connection, name), Fix: diag.Suggest(name.String(), known)})
	}
	for _, t := range k.context.Tables {
		if clash := t.clash(); clash != "" {
			problems = append(problems, Problem{Text: clash, Fix: "rename the column"})
		}
		if len(t.Key) == 0 {
			problems = append(problems, Problem{Text: fmt.Sprintf("%s has no usable key: a primary key or a unique index on NOT NULL columns, not deferrable", t.captured.Name),
				Fix: fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (...);", t)})
		}
	}
	err = k.run(ctx, "check", handler{rows: func(s statement, result store.Result) {
		for _, row := range result.Rows {
			if s.Into == "" {
				problems = append(problems, Problem{Text: row["problem"], Fix: row["fix"]})
			}
		}
	}})
	return k, problems, err
}

// Start installs the JKM on the source. On a running journal it follows the project's list of tables and starts
// those that are stopped. A broken journal starts anew.
func (j *Journal) Start(ctx context.Context) error {
	if j.state.ID == "" {
		j.state.ID = "kmrun_" + strings.ToLower(j.spec.Name[:min(len(j.spec.Name), maxNameInID)]+"_"+rand.Text()[:8])
	}
	k, problems, err := j.examine(ctx, j.listed())
	var errs diag.List
	errs.Add(err)
	for _, problem := range problems {
		errs.Add(diag.Invalidf(j.spec.Pos, "%s", problem.Text).WithHint("%s", problem.Fix))
	}
	if len(errs) > 0 {
		return errs.Err()
	}
	if j.state.Status == store.Running {
		// What has been logged so far is read under the tables and the JKM that logged it.
		if err := j.capture(ctx); err != nil && !isGap(err) {
			return err
		}
	}
	return j.install(ctx, k)
}

// restart starts a broken journal, or the stopped tables of a running one. A table that is unfit is left stopped.
func (j *Journal) restart(ctx context.Context) error {
	names, broken := j.listed(), j.state.Status != store.Running
	unfit, fit := map[string]string{}, false
	for key, name := range names {
		known := j.state.Tables[key]
		if known == nil {
			return j.Start(ctx)
		} else if !broken && known.Problem == "" {
			continue
		}
		_, problems, err := j.examine(ctx, map[string]dialect.TableName{key: name})
		if err != nil {
			return err
		}
		fit = fit || len(problems) == 0
		if len(problems) > 0 {
			j.note("%s cannot be started: %s", name, problems[0].Text)
			unfit[key] = problems[0].Text
			delete(names, key)
		}
	}
	if !fit && broken {
		return j.Start(ctx) // which reports every problem
	} else if !fit {
		return nil
	}
	k, _, err := j.examine(ctx, names)
	if err == nil {
		err = j.commit(ctx, func() error {
			for key, problem := range unfit {
				j.stopTable(key, problem)
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return j.install(ctx, k)
}

// install makes the JKM capture the tables that it has described, and no others.
func (j *Journal) install(ctx context.Context, k *jkm) error {
	j.awaitAcknowledgement()
	all := k.context.Tables
	running := slices.DeleteFunc(slices.Clone(all), func(t *table) bool { return j.state.Tables[t.key] == nil || j.state.Tables[t.key].Problem != "" })
	stopped := len(j.Stopped()) > 0
	fresh := j.state.Status != store.Running || j.state.JKM != k.Module.Name || stopped && len(running) == 0
	if stopped {
		err := j.commit(ctx, func() error {
			for _, known := range j.state.Tables {
				known.NeedsInstall = known.Problem != ""
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	var err error
	if fresh {
		err = j.begin(ctx, k)
	} else if stopped {
		// Installing without the stopped tables removes whatever is left on them.
		k.context.Tables = running
		err = k.run(ctx, "install", handler{})
		k.context.Tables = all
	}
	if err == nil {
		err = k.run(ctx, "install", handler{})
	}
	if err != nil {
		return err
	}
	// Installing can give a table new parts.
	if _, err := k.describe(ctx, k.names()); err != nil {
		return err
	}
	return j.commit(ctx, func() error { return j.recordStart(ctx, k, fresh) })
}

func isGap(err error) bool {
	_, gap := errors.AsType[*cdc.Gap](err)
	return gap
}

func (k *jkm) names() map[string]dialect.TableName {
	names := map[string]dialect.TableName{}
	for _, t := range k.context.Tables {
		names[t.key] = t.captured.Name
	}
	return names
}

// begin clears away what an earlier start left on the source, and records that a new one is under way.
func (j *Journal) begin(ctx context.Context, k *jkm) error {
	if j.state.Status == store.Broken {
		j.Notes = append(j.Notes, "started again from scratch, since "+j.state.Problem)
	}
	if err := j.uninstall(ctx); err != nil {
		return err
	}
	return j.commit(ctx, func() error {
		j.state.Status, j.state.Problem, j.state.Position, j.state.LastCommit = store.Starting, "", "", ""
		j.state.JKM, j.state.Options = k.Module.Name, map[string]store.Option{}
		for _, option := range j.spec.JKM.Options {
			j.state.Options[option.Name.Text] = store.Option{Kind: option.Value.Kind, Text: option.Value.Text}
		}
		return nil
	})
}

func (j *Journal) recordStart(ctx context.Context, k *jkm, fresh bool) error {
	var position string
	for _, row := range k.context.Results["position"] {
		position = row["position"]
	}
	j.state.Status = store.Running
	if fresh {
		j.state.Position, j.state.Revision = position, k.revision
	}
	for _, t := range k.context.Tables {
		known := j.state.Tables[t.key]
		stopped := known != nil && known.Problem != ""
		if !fresh && known != nil && !stopped {
			continue
		}
		if err := j.adopt(ctx, t); err != nil {
			return err
		}
		// The source may still have what it logged while the table was stopped.
		known = j.state.Tables[t.key]
		known.Discarding = stopped && !fresh
		if k.reader != nil {
			known.Since = position
		}
	}
	wanted := j.listed()
	for _, key := range j.keys() {
		if _, kept := wanted[key]; kept {
			continue
		}
		delete(j.state.Tables, key)
		j.subscribers = slices.DeleteFunc(j.subscribers, func(s store.Subscriber) bool { return s.Table == key })
		if err := j.onStore().alter(ctx, j.changes(key), dropTable()); err != nil {
			return err
		}
	}
	return nil
}

// uninstall takes the journal off the source. It first marks the journal as broken, so that if the process dies halfway
// no later run trusts what is left.
func (j *Journal) uninstall(ctx context.Context) error {
	if j.state.Status == store.NotStarted || j.state.Status == store.Stopped {
		return nil
	}
	k, err := j.installed()
	if err != nil {
		return err
	}
	if err := j.connect(ctx); err != nil {
		return err
	}
	if j.state.Status == store.Running {
		if err := j.markBroken(ctx, "`kmrun journal stop` began to remove it from the source, and did not finish"); err != nil {
			return err
		}
	}
	return k.run(ctx, "uninstall", handler{})
}

func (j *Journal) markBroken(ctx context.Context, problem string) error {
	return j.commit(ctx, func() error {
		j.state.Status, j.state.Problem = store.Broken, problem
		return nil
	})
}

// Stop captures what the source has, and then leaves nothing of the journal on it. Changes that a subscriber has yet to
// apply stay in the store for the next start.
func (j *Journal) Stop(ctx context.Context) error {
	if j.state.Status == store.NotStarted || j.state.Status == store.Stopped {
		j.Notes = append(j.Notes, "it was not running")
		return nil
	}
	if j.state.Status == store.Running {
		// A journal that cannot capture is the one that most needs stopping.
		if err := j.capture(ctx); err != nil && ctx.Err() == nil {
			j.Notes = append(j.Notes, fmt.Sprintf("its last changes could not be captured: %v", err))
		}
	}
	if err := j.uninstall(ctx); err != nil {
		return err
	}
	err := j.commit(ctx, func() error {
		j.state.Status, j.state.Problem = store.Stopped, ""
		return nil
	})
	return errors.Join(err, j.Release(ctx))
}
