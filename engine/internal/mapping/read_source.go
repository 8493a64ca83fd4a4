package mapping

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)

// role is the part that a source plays in its mapping.
type role int

const (
	mainSource role = iota
	joined
	unionMember
)

// flowReader reads the sources of one mapping.
type flowReader struct {
	*loader
	aliases map[string]bool // in lower case
	sources int             // those of reused mappings included
}

type sourceForm struct {
	written
	Source
	fileForm
	Reused      Name             `yaml:"mapping,kind" help:"Another mapping, whose flow is reused."`
	JournalName Name             `yaml:"journal,kind" help:"A journal of kmrun.yaml, whose changes are read."`
	Members     []sourceForm     `yaml:"union,kind" max:"256" help:"Sources whose rows are combined, as by UNION ALL. Columns are matched by name."`
	Changed     *incrementalForm `yaml:"incremental" help:"Read only what has changed: changes for a table that this project loads, files, or {column: NAME} for a watermark."`
}

func (sourceForm) shape() Shape {
	return Shape{What: "a source", Kinds: map[string]string{"union": "a union, or for the whole mapping"}}
}

type joinForm struct {
	sourceForm
	Join Join `yaml:",inline"`
}

func (joinForm) shape() Shape { return Shape{What: "a join", Kinds: sourceForm{}.shape().Kinds} }

// source reports false if the source could not be read. It has then recorded the mistake.
func (fr *flowReader) source(form sourceForm, as role) (Source, bool) {
	s := form.Source
	fr.sources++
	alias := "source"
	switch form.kind {
	case "table":
		if s.Table.on(s.Connection) != nil {
			s.Model, alias = fr.models[tableLocation(s.Table)], s.Table.Name.Name
		}
	case "query":
		if as == joined && !form.has("as") {
			fr.failf(s.Pos, "a joined query needs a name").hint("add as: NAME")
			return s, false
		}
	case "file":
		s.File = fr.file(form.fileForm)
		if s.File != nil {
			s.Model, alias = fr.FileModel(s.File.Path), cmp.Or(fileAlias(form.Path.Text), alias)
			fr.inheritFormat(s.File, s.Model)
		}
	case "mapping":
		if reused := fr.reuse(form.Reused); reused != nil {
			s.Mapping, alias = reused.mapping, reused.name
			fr.sources += reused.sources
		}
	case "journal":
		s.Journal, s.Table = fr.feed(form.written, form.JournalName, s.Table), nil
		if s.Journal != nil {
			s.Model, alias = fr.models[tableLocation(s.Journal.Table)], s.Journal.Table.Name.Name
		}
	case "union":
		s.Union = fr.union(form, as)
	default:
		return s, false
	}
	fr.incremental(&s, form, as)
	ok := s.Table != nil || s.Query.Text != "" || s.File != nil || s.Mapping != nil || s.Journal != nil || s.Union != nil
	if ok {
		given := Name{Text: s.As, Pos: form.record["as"].Value.Pos}
		s.As = fr.alias(given, Name{Text: fr.oneSchema.formerName(alias), Pos: s.Pos}, as == unionMember || form.kind == "union")
	}
	return s, ok
}

// fileAlias is a file's base name up to its extensions, or up to the part that varies.
func fileAlias(written string) string {
	base := path.Base(written)
	if end := strings.IndexAny(base, ".*?[{"); end >= 0 {
		base = base[:end]
	}
	return strings.TrimRight(base, "_- ")
}

// alias reserves a source's alias. If a default alias that is seldom used is already taken, it gets a number instead of an
// error.
func (fr *flowReader) alias(given, fallback Name, numbered bool) string {
	name := given
	if given.Text == "" {
		name = fallback
	}
	for n := 2; numbered && given.Text == "" && fr.aliases[strings.ToLower(name.Text)]; n++ {
		name.Text = fallback.Text + "_" + strconv.Itoa(n)
	}
	if fr.aliases[strings.ToLower(name.Text)] {
		fr.failf(name.Pos, "two sources are called %q", name.Text).hint("give one of them another alias with `as`")
	}
	fr.aliases[strings.ToLower(name.Text)] = true
	return name.Text
}

func (fr *flowReader) union(form sourceForm, as role) (members []Source) {
	switch f := form.record["union"]; {
	case as != mainSource:
		fr.failf(f.Name.Pos, "a union can only be a mapping's main source").
			hint("give it a mapping of its own, and use that with {mapping: NAME}")
		return nil
	case len(f.Value.Items) < 2:
		fr.failf(f.Name.Pos, "union must be a list of 2 to %d sources", maxSources)
		return nil
	}
	for _, item := range form.Members {
		if member, ok := fr.source(item, unionMember); ok {
			members = append(members, member)
		}
	}
	return members
}

func (fr *flowReader) join(form joinForm) (j Join, ok bool) {
	j = form.Join
	if j.Type != Lookup && j.Type != "" {
		fr.refuse(form.record, "is only for a join of type lookup", "follow", "missing", "pick", "required")
	}
	j.Source, ok = fr.source(form.sourceForm, joined)
	return j, ok
}

// incrementalForm is a watermark, or one of two words.
type incrementalForm struct {
	Incremental
	Behind Name `yaml:"lookback" help:"How far behind the watermark to read again: a time such as 10m or 3d, or a whole number."`

	word string
}

func (incrementalForm) shape() Shape { return Shape{Words: []string{"changes", "files"}} }

func (form *incrementalForm) decode(l *loader, f Field) {
	if f.Value.Kind == Map {
		l.decodeForm(f, reflect.ValueOf(form).Elem())
	} else if form.Pos, form.word = f.Value.Pos, f.Value.Text; !slices.Contains(form.shape().Words, form.word) {
		l.failf(form.Pos, "incremental must be changes, files or {column: NAME}")
	}
	if form.Behind.Text != "" && !form.setLookback(form.Behind.Text) {
		l.failf(form.Behind.Pos, "lookback must be a time such as 90s, 10m, 2h or 3d, or a whole number, and not negative")
	}
}

func (l *loader) incremental(s *Source, source sourceForm, as role) {
	switch form := source.Changed; {
	case source.kind == "journal":
		for _, name := range []string{"incremental", "lkm"} {
			if source.has(name) {
				l.failf(source.record[name].Name.Pos, "%s cannot be used with a journal, since a journal already gives only the changes", name).hint("remove it")
			}
		}
	case form == nil:
	case form.word == "changes":
		s.Changes = s.Table != nil
		if source.kind != "table" {
			l.failf(form.Pos, "incremental: changes is only for a table that this project loads")
		}
	case form.word == "files" && source.kind != "file":
		l.failf(form.Pos, "incremental: files is only for a file")
	case form.word == "files" && as != mainSource:
		l.failf(form.Pos, "incremental: files is only for a mapping's main source")
	case form.word == "files" || form.Column.Text != "":
		form.Files, s.Incremental = form.word == "files", &form.Incremental
	}
}

func (inc *Incremental) setLookback(text string) bool {
	inc.HasLookback = true
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		inc.LookbackBy = n
		return n >= 0
	}
	var ok bool
	inc.Lookback, ok = parseDuration(text)
	return ok
}

// parseDuration reads a time that is not negative, and that may start with days.
func parseDuration(text string) (time.Duration, bool) {
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}
