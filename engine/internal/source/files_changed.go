package source

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// A file may change after `incremental: files` has loaded it: it was corrected, or was only half written at the time.

// grown reports whether all the rows that were loaded from a changed file are still right.
func (f *sourceFile) grown() bool { return f.growth != nil && len(f.growth.Cut) == 0 }

// appendChanges deals with changed files for an IKM that would write a row twice. It reads only the rest of a file that
// has grown. The target does not say which rows came from which file, so any other change takes replacing them all.
func (d *Source) appendChanges() error {
	inc := &d.increment
	var rewritten *sourceFile
	for _, f := range slices.Backward(inc.present) {
		if f.changed && !f.grown() {
			rewritten = f
		} else if f.changed && inc.past != nil {
			f.Loaded = f.growth.Line
		}
	}
	if rewritten == nil && inc.reformatted && !d.Stored.Empty {
		return d.appendReformatted()
	}
	if rewritten == nil || inc.past == nil && d.Stored.Empty {
		return nil
	}
	refusal := diag.Errorf(diag.Refused, d.Mapping.Source.File.Pos, "%s has changed since it was loaded, and %s still has its old rows", rewritten.Path, d.StateKey())
	if d.Stored.Empty {
		return refusal.WithHint("run with --reload to load all the files again")
	}
	if obstacle := d.cannotReplace(); obstacle != "" {
		return refusal.WithHint("if the file was corrected, delete its old rows and save it under a new name; if it holds new data, just save it under a new name "+
			"(--reload cannot replace the rows, since %s)", obstacle)
	}
	if !d.Reload {
		return refusal.WithHint("if the file was corrected, run with --reload, which replaces all the rows with those that the files have now; " +
			"if it holds new data, save it under a new name")
	}
	return d.replaceRows()
}

// appendReformatted deals with a setting under which the loaded files may give other rows than they did.
func (d *Source) appendReformatted() error {
	obstacle := d.cannotReplace()
	refusal := diag.Errorf(diag.Refused, d.Mapping.Source.File.Pos, "%s has changed since the last run, and %s still has rows that were read with the old setting",
		fileSettings, d.StateKey())
	switch {
	case !d.Reload && obstacle == "":
		return refusal.WithHint("run with --reload, which replaces all the rows; if the setting is only for new files, move the old ones away first, and their rows stay")
	case !d.Reload:
		return refusal.WithHint("run with --reload to add only the rows that the target lacks; if its rows are wrong, delete them first (--reload cannot replace them, since %s)", obstacle)
	case obstacle == "":
		return d.replaceRows()
	}
	return nil
}

// replaceRows makes the files' rows take the place of the target's.
func (d *Source) replaceRows() error {
	inc, job := &d.increment, *d.Job
	job.IKM.Values = job.IKM.Values.Clone()
	job.IKM.Values[d.Strategy.ReplaceOption] = true
	d.Job, d.DropsWaiting, inc.replaces, inc.reload = &job, true, true, false
	return d.ReadStrategy()
}

// cannotReplace says why the files' rows must not take the place of the target's, or gives "".
func (d *Source) cannotReplace() string {
	switch {
	case !slices.ContainsFunc(d.IKM.Options, func(o module.Option) bool { return o.Name == d.Strategy.ReplaceOption }):
		return d.IKM.Title() + " has no option to replace rows"
	case len(d.increment.gone) > 0:
		return "the rows of " + d.increment.gone[0].Path + ", which is gone, would be lost"
	case !d.hadOnlyFiles() || len(d.OtherWriters())+len(d.Others) > 0:
		return "some rows may not come from these files"
	}
	return ""
}

// hadOnlyFiles reports whether all the target's rows came from the files that are recorded as loaded. Under another
// filter, those files would not give them all again.
func (d *Source) hadOnlyFiles() bool {
	past := d.Past()
	return past != nil && past.Increment != nil && past.Increment.OnlyFiles && past.Increment.Source == d.increment.source
}

// onlyFiles reports whether that holds after this run.
func (d *Source) onlyFiles() bool {
	forgets := d.increment.overwritten || d.increment.past == nil && len(d.increment.gone) > 0
	return !d.Strategy.Repeatable && (d.Stored.Empty || d.hadOnlyFiles() && !forgets)
}

// mergeChanges keeps an old file from overwriting the rows of newer ones. A file keeps the place in which it was first
// loaded, so a changed one is read with all that came after it, and each key takes its row from the last that has it.
func (d *Source) mergeChanges() error {
	inc := &d.increment
	var oldest *sourceFile // of the loaded files that are read again
	for _, f := range inc.present {
		if f.read && f.was.Path != "" && (oldest == nil || f.now.RunID < oldest.now.RunID) {
			oldest = f
		}
	}
	if oldest != nil && !d.Reload {
		digests := map[string]bool{}
		for _, f := range inc.present {
			digests[f.now.Digest] = true
			f.read = f.read || f.now.RunID > oldest.now.RunID
		}
		if at := slices.IndexFunc(inc.gone, func(g store.File) bool { return g.RunID > oldest.now.RunID && !digests[g.Digest] }); at >= 0 && !d.Stored.Empty {
			why := "has to be read again"
			if oldest.changed {
				why = "has changed"
			}
			return diag.Errorf(diag.Refused, d.Mapping.Source.File.Pos, "%s %s, and could overwrite newer rows from %s, which is gone", oldest.Path, why, inc.gone[at].Path).
				WithHint("put back the files that were loaded after it; or run with --reload to let the remaining files overwrite those rows")
		}
	}
	// A column that keeps its first value would get the last file's in a new target.
	if d.Stored.Empty && slices.ContainsFunc(d.Mapping.Columns, func(c mapping.Column) bool { return c.OnChange.Text == "keep" }) {
		return nil
	}
	var runs []string
	for _, f := range inc.present {
		if f.was.Path != "" {
			runs = append(runs, f.now.RunID)
		}
	}
	slices.Sort(runs)
	for _, f := range inc.present {
		if f.Order, _ = slices.BinarySearch(runs, f.now.RunID); f.was.Path == "" {
			f.Order = len(runs)
		}
	}
	return nil
}

// Settle drops the rows whose key is also in a file that was loaded later.
func (p filesReader) Settle(superseding step.List) step.List {
	if p.Flow.Inputs[0].Order == nil {
		return superseding
	}
	return slices.Concat(superseding, p.OnTarget().SupersedeByFile())
}

// changedFileNotes tells the user what the run makes of changed files. It refuses one whose last row was loaded with
// only a part of its key, since no later row would ever replace that row.
func (p filesReader) changedFileNotes() step.List {
	inc := p.increment
	var changed []string
	for _, f := range inc.present {
		if !f.changed {
			continue
		}
		changed = append(changed, f.Path)
		if loadedHalfRow := inc.past != nil && f.growth != nil && !f.grown(); !loadedHalfRow || len(p.Flow.Key) == 0 {
			continue
		}
		wasCut := func(field *flow.Field) bool { return slices.Contains(f.growth.Cut, field.Name) }
		if key := p.Flow.KeyFields(); key == nil || slices.ContainsFunc(key, wasCut) {
			p.Errs.Add(diag.Errorf(diag.Refused, diag.Pos{File: f.Path, Line: f.growth.Line},
				"this row was loaded while it was half written, so %s may have a row with only the start of its key", p.Target).
				WithHint("delete that row if it is there, and run with --reload"))
		}
	}
	const shown = 5
	if len(changed) > shown {
		changed = append(changed[:shown], "others")
	}
	switch names := strings.Join(changed, ", "); {
	case inc.replaces:
		return step.List{step.Notef("all rows were replaced, since these files had changed: %s", names)}
	case len(changed) > 0 && inc.past != nil:
		return step.List{step.Notef("these files had changed since they were loaded: %s", names)}
	}
	return nil
}

// WayPastRejects is advice for rows that were rejected from a history by time, if a changed file may be the cause. Such a
// history never takes back a stored row by itself.
func (p filesReader) WayPastRejects() string {
	at := slices.IndexFunc(p.increment.present, func(f *sourceFile) bool { return f.changed && !f.grown() })
	if at < 0 || p.Strategy.Grain != "key_time" {
		return ""
	}
	tables := []string{p.Target.String()}
	for _, state := range p.StateTables {
		if slices.ContainsFunc(state.Columns, func(c dialect.Column) bool { return slices.Contains(p.KeyNames(), c.Name) }) {
			tables = append(tables, state.Table.String())
		}
	}
	return p.increment.present[at].Path + " has changed since it was loaded: to correct a stored row, delete all rows of its key from " +
		strings.Join(tables, " and ") + ", and run with --reload while every file with that key is there; or"
}
