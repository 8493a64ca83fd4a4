package reverse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

const (
	fileRKM    = "file"
	fileNotice = "# The types were proposed from all the rows. Change them as you like: `kmrun reverse` only adds and drops columns."
)

func (j *job) projectPath(name string) string {
	name = filepath.Clean(name)
	if inside, err := filepath.Rel(j.Project.Dir, name); err == nil && filepath.IsLocal(inside) {
		name = inside
	}
	return filepath.ToSlash(name)
}

// stem is a file's base name up to its extensions, or up to the part that varies. For *.csv it is the folder's.
func stem(name string) string {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		base := path.Base(name) + "."
		if end := strings.IndexAny(base, ".*?["); end > 0 {
			return base[:end]
		}
	}
	return ""
}

// reverseFile brings the model of a path or glob up to date. model is nil if it has none yet.
func (j *job) reverseFile(ctx context.Context, name string, model *mapping.Model) error {
	if note := j.leads(model); note != "" {
		j.outcomes = append(j.outcomes, Outcome{File: model.Pos.File, Subject: name, Status: Skipped, Notes: []string{note}})
		return nil
	}
	doc, err := j.open(model, fileNotice)
	if err != nil {
		return err
	}
	if model == nil {
		doc.path = j.newPath("files", stem(name))
		doc.set(doc.root, "", "file", text(strings.ReplaceAll(name, "{{", `{{ "{{" }}`)))
	}
	spec, err := j.settle(doc)
	if err != nil {
		return err
	}
	outcome := Outcome{File: doc.path, Subject: spec.Path}
	source := file.Source{Dir: j.Project.Dir, Format: spec.Format}
	source.Files, err = file.Match(source.Dir, spec.Path)
	switch missing := len(source.Files) == 0 && (err == nil || j.lacks(spec.Path)); {
	case missing && model != nil:
		outcome.Status, outcome.Notes = Gone, []string{"no file matches the model's path; if the files are gone for good, delete the model"}
		j.outcomes = append(j.outcomes, outcome)
		return nil
	case err != nil:
		return err
	case missing:
		return diag.Errorf(diag.Failed, diag.Pos{}, "no file matches %s", spec.Path).WithHint("paths are relative to the project")
	}
	if err := j.describeFile(ctx, source, model, doc, &outcome); err != nil {
		return withWayToSet(err)
	}
	j.outcomes = append(j.outcomes, outcome)
	return nil
}

func (j *job) lacks(name string) bool {
	if !filepath.IsAbs(name) {
		name = filepath.Join(j.Project.Dir, name)
	}
	_, err := os.Stat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// withWayToSet adds to a hint that names a setting how to give it here.
func withWayToSet(err error) error {
	if hinted, ok := errors.AsType[*diag.Error](err); ok && strings.Contains(hinted.Hint, "`") && hinted.Kind == diag.Refused {
		hinted.Hint += "; here a setting is given as --set NAME=VALUE"
	}
	return err
}

// settle puts the user's settings into the model, and reads all that it then has.
func (j *job) settle(doc *document) (*mapping.File, error) {
	given := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Sorted(maps.Keys(j.Settings)) {
		value := settingNode(j.Settings[name])
		if mapping.IsFileSetting(name) {
			if old := get(doc.root, name); old == nil || shown(old) != shown(value) {
				doc.changed("%s is now %s", name, j.Settings[name])
				put(doc.root, name, value)
			}
		} else {
			add(given, name, value) // for the loader to refuse
		}
	}
	for pair := range slices.Chunk(doc.root.Content, 2) {
		if name := pair[0].Value; name == "file" || mapping.IsFileSetting(name) {
			add(given, name, pair[1])
		}
	}
	written, err := encode(given)
	if err != nil {
		return nil, err
	}
	value, err := mapping.ParseValue([]byte(written), diag.Pos{})
	if err != nil {
		return nil, err
	}
	return j.Project.ReadFile(value)
}

// settingNode reads a number, a flag or a [list] as YAML, and anything else as the text that it is.
func settingNode(written string) *yaml.Node {
	var parsed yaml.Node
	if yaml.Unmarshal([]byte(written), &parsed) == nil && len(parsed.Content) == 1 {
		if n := parsed.Content[0]; n.Kind == yaml.SequenceNode && n.Style == yaml.FlowStyle || n.Tag == "!!int" || n.Tag == "!!bool" {
			return n
		}
	}
	return text(written)
}

func (j *job) describeFile(ctx context.Context, source file.Source, model *mapping.Model, doc *document, outcome *Outcome) error {
	profiles, err := source.Profile(ctx)
	if err != nil {
		return err
	}
	use := j.chosenRKM(model, fileRKM)
	found, err := j.propose(ctx, use, profiles, outcome)
	if err != nil {
		return err
	}
	doc.setRKM(use.Name.Text)
	var request file.Request
	var proposals []string // for each column, unless the model has just that
	var errs diag.List
	doc.setColumns(found.columns, false, func(entry *yaml.Node, about string, c column) {
		doubt := profiles[len(request.Columns)].Doubt
		if get(entry, "type") == nil || j.Retype {
			doc.set(entry, about, "type", text(c.spelling))
			if doubt != nil && c.spelling == "text" {
				outcome.Notes = append(outcome.Notes, "kept as text: "+withWayToSet(doubt).Error()+", with --retype")
			}
		}
		doc.setComment(entry, about, c.comment)
		kept := shown(get(entry, "type"))
		t, err := dialect.Postgres.ParseType(kept)
		if err != nil {
			errs.Add(diag.Invalidf(diag.Pos{File: doc.path}, "%s%q is not a type", about, kept))
		}
		t.Spelling, t.Home = "", ""
		if t.Kind >= dialect.Array || t.Kind == dialect.Interval {
			t = c.Type // only the database can judge it
		}
		var padded bool
		if said := get(entry, "padded"); said == nil || said.Decode(&padded) != nil || !padded {
			request.Proposed = append(request.Proposed, c.Name)
		}
		if kept == c.spelling {
			c.spelling = ""
		}
		request.Columns, proposals = append(request.Columns, dialect.Column{Name: c.Name, Type: t}), append(proposals, c.spelling)
	})
	if err := errors.Join(errs.Err(), doc.finish(outcome)); err != nil {
		return err
	}
	j.subjects = append(j.subjects, subject{facts: found, model: model, path: outcome.Subject, written: shown(get(doc.root, "file"))})
	return try(ctx, source, request, proposals, outcome)
}

// try reads the file with the model's types, so that nothing is proposed that a run would refuse.
func try(ctx context.Context, source file.Source, request file.Request, proposals []string, outcome *Outcome) error {
	unreadable, misfits, err := source.Try(ctx, request)
	note := func(faults file.Faults, more string) {
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("a run would reject rows (%d); the first is at %v%s", faults.Rows, faults.First, more))
	}
	if unreadable.Rows > 0 {
		note(unreadable, "")
	}
	for i, faults := range misfits {
		switch {
		case faults.Rows == 0:
		case proposals[i] == "":
			note(faults, "")
		default:
			note(faults, "; --retype would make the column "+proposals[i])
			if outcome.Status == Unchanged {
				outcome.Status = Misfit
			}
		}
	}
	return err
}

// propose has the RKM choose a type for each column.
func (j *job) propose(ctx context.Context, use mapping.Use, profiles []file.Profile, outcome *Outcome) (*facts, error) {
	s, err := j.Scratch.Session(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	d := j.Scratch.Dialect()
	k, err := j.bind(use, outcome.Subject, d, s)
	if err != nil {
		return nil, err
	}
	found := &facts{}
	var rows []string
	for _, p := range profiles {
		own := portable(p.Type)
		if p.Type.Kind == dialect.Unknown {
			own, p.Type.Kind = "", dialect.Text
		}
		found.columns = append(found.columns, column{Column: p.Column, spelling: portable(p.Type)})
		rows = append(rows, fmt.Sprintf("(%s, %s, %s, %d, %d, %d, %d, %d, %d, %d, %d, %d)", d.Literal(p.Name), d.Literal(own), d.Literal(p.ReadsAs),
			p.Filled, p.Digits, p.Decimals, p.Padded, p.Decorated, p.Floating, p.Inexact, p.Clocks, p.Zones))
	}
	k.context.Profile = "(FROM (VALUES " + strings.Join(rows, ",\n") +
		") p(column_name, own_type, reads_as, filled, digits, decimals, padded, decorated, floating, inexact, clocks, zones))"
	err = k.describe(ctx, func(module.Row) *facts { return found })
	outcome.Notes = k.notes
	return found, err
}
