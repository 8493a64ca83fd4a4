package journal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// previewed are a JKM's actions in the order of a journal's life, each with when it runs, unless that is every capture.
var previewed = []struct{ action, only string }{
	{"check", "at journal start"}, {"install", "at journal start"}, {"verify", ""},
	{"upgrade", "once, if an older revision of the JKM is installed"}, {"describe", ""},
	{"snapshot", "if a copy is due"}, {"read", ""}, {"reader", "when the log's reader asks for it"}, {"follow", "in a stream"},
	{"acknowledge", ""}, {"status", "for journal status"}, {"uninstall", "at journal stop"},
}

// Preview is what a journal would send to its source, and what it would offer its subscribers.
type Preview struct {
	Steps []PreviewStep
	// Windows are by Key.
	Windows map[string]*store.Window
}

// PreviewStep is a JKM's step, as far as it can be rendered without running those before it.
type PreviewStep struct {
	*module.Step
	Action, Only string
	// SQL is empty if the step cannot be rendered yet. Table is the one that an each=table step is for.
	SQL   string
	Table dialect.TableName
}

// Preview asks the source about the tables, unless the journal knows them all. It changes nothing.
func (e Env) Preview(ctx context.Context, spec *mapping.Journal) (*Preview, error) {
	j, err := e.Look(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	j.state.ID = cmp.Or(j.state.ID, j.futureID())
	var k *jkm
	if j.ready() == nil {
		k, err = j.installed()
	} else {
		var problems []Problem
		if k, problems, err = j.examine(ctx, j.listed()); err == nil && len(problems) > 0 &&
			(len(k.context.Tables) < len(spec.Tables) || slices.ContainsFunc(k.context.Tables, func(t *table) bool { return len(t.Key) == 0 })) {
			err = diag.Invalidf(spec.Pos, "%s", problems[0].Text).WithHint("%s", problems[0].Fix)
		}
	}
	if err != nil {
		return nil, err
	}
	return j.preview(ctx, k)
}

// PreviewOffline takes the journal to be new. Tables has an entry for each of the journal's.
func (e Env) PreviewOffline(ctx context.Context, spec *mapping.Journal, tables []*dialect.Table) (_ *Preview, err error) {
	j := &Journal{Env: e, spec: spec, names: store.Names{Schema: e.Project.WorkSchema}}
	j.state.ID = j.futureID()
	if j.names.Dialect, err = e.Connections.Dialect(spec.Store); err != nil {
		return nil, err
	}
	if j.origin, err = e.Connections.Dialect(spec.Connection); err != nil {
		return nil, err
	}
	k, err := j.bind(spec.JKM)
	if err != nil {
		return nil, err
	}
	for i, entry := range tables {
		t := j.newTable(Key(&spec.Tables[i]), entry.Name)
		j.setColumns(t, entry.Columns, catalogKey(entry))
		if len(t.Key) == 0 {
			return nil, diag.Invalidf(spec.Tables[i].Pos, "the model of %s has no usable key", entry.Name).
				WithHint("give it a primary_key, or a unique constraint on columns that are not_null")
		}
		k.context.Tables = append(k.context.Tables, t)
	}
	return j.preview(ctx, k)
}

// futureID has the form of the ID that starting the journal would draw.
func (j *Journal) futureID() string {
	return "kmrun_" + strings.ToLower(j.spec.Name[:min(len(j.spec.Name), maxNameInID)]) + "_xxxxxxxx"
}

func (j *Journal) preview(ctx context.Context, k *jkm) (*Preview, error) {
	preview, c := &Preview{Windows: map[string]*store.Window{}}, k.context
	for _, t := range c.Tables {
		window := &store.Window{Connection: j.spec.Store, Changes: j.changes(t.key), Head: j.state.Head,
			Columns: t.captured.Columns, Stored: t.captured.Stored, Key: t.captured.Key}
		err := j.narrowWindow(t.key, window)
		if i := slices.IndexFunc(j.spec.Tables, func(named mapping.Table) bool { return Key(&named) == t.key }); i >= 0 && j.state.Tables[t.key] != nil {
			window, err = j.Window(ctx, &j.spec.Tables[i])
		}
		if err != nil {
			return nil, err
		}
		window.Copy = &store.Copy{Table: j.names.Table("copy_of_" + t.Name), Position: window.Head, TakenAt: "1970-01-01 00:00:00"}
		preview.Windows[t.key] = window
	}
	k.fillPlaceholders()
	var errs diag.List
	for _, p := range previewed {
		c.Action = p.action
		steps, err := k.previewAction(p.only)
		errs.Add(err)
		preview.Steps = append(preview.Steps, steps...)
	}
	return preview, errs.Err()
}

// fillPlaceholders gives each result one row, and does the same for what a reader passes to its steps.
func (k *jkm) fillPlaceholders() {
	c, row := k.context, k.Module.Placeholders()
	for _, t := range c.Tables {
		for _, key := range t.Key {
			row[key.Name] = "<" + key.Name + ">"
		}
	}
	c.ID, c.Position, c.Mark = k.j.state.ID, cmp.Or(k.j.state.Position, "0"), "0"
	c.Row, c.Rows, c.Reader = row, []map[string]string{row}, maps.Clone(row)
	if k.reader != nil {
		maps.Copy(c.Reader, k.reader.Settings(k.captured()))
	}
	for _, step := range k.Module.Steps {
		c.Results[step.Into] = []module.Row{row}
	}
}

func (k *jkm) previewAction(only string) (steps []PreviewStep, err error) {
	c := k.context
	chosen := slices.DeleteFunc(slices.Clone(k.Module.Steps), func(s *module.Step) bool {
		return !slices.Contains(s.Actions, c.Action) || !k.Enabled(s) || !k.Module.Chosen(s, c.Dialect.Name)
	})
	order := map[module.Phase]int{module.Prepare: -1, module.Publish: 1}
	slices.SortStableFunc(chosen, func(a, b *module.Step) int { return order[a.Phase] - order[b.Phase] })
	for _, step := range chosen {
		tables := []*table{nil}
		if step.Each == "table" {
			tables = c.Tables
		}
		for _, c.Table = range tables {
			planned := PreviewStep{Step: step, Action: c.Action, Only: only}
			if c.Table != nil {
				planned.Table = c.Table.captured.Name
			} else if c.Action == "reader" { // which may name any table
				c.Table = c.Tables[0]
			}
			if step.Each != "" && step.Each != "table" {
				planned.Only = strings.TrimPrefix(only+", for each row of "+step.Each, ", ")
			}
			// A step may rest on the form of a real result or position, so a failure proves a mistake only before there is one.
			planned.SQL, err = k.Render(step)
			if err != nil && (c.Action == "check" || c.Action == "install") && !k.followsResult(step) {
				return nil, err
			}
			if err != nil || planned.SQL != "" {
				steps = append(steps, planned)
			}
		}
	}
	return steps, nil
}

func (k *jkm) followsResult(step *module.Step) bool {
	earlier := k.Module.Steps[:slices.Index(k.Module.Steps, step)]
	return slices.ContainsFunc(earlier, func(s *module.Step) bool {
		return s.Into != "" && slices.Contains(s.Actions, k.context.Action)
	})
}
