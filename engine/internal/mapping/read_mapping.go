package mapping

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/diag"
)

// maxSources bounds a flow with its reused mappings written out, which could otherwise double at each level.
const maxSources = 256

// mappingFile is a mapping on its way to being read. One is read when its turn comes or when another reuses it.
type mappingFile struct {
	parsed
	name         string
	read, reused bool
	mapping      *Mapping // nil if it could not be read
	sources      int
}

type mappingForm struct {
	written
	Source       *sourceForm `yaml:"source" need:"a source" hint:"add source: SCHEMA.TABLE or source: {file: PATH}" help:"Where the rows come from. A bare name is a table."`
	Joins        []joinForm  `yaml:"joins" max:"256" help:"More sources, each with a condition."`
	Target       *targetForm `yaml:"target" help:"Where the rows go. A bare name is a table. Only a mapping that another reuses may have none."`
	Schema       Name        `yaml:"schema" help:"The schema of a target that names none."`
	ExtraColumns []Column    `yaml:"extra_columns" as:"columns" help:"Columns to add to those that the mapping has, such as a load's ID."`
	Checks       []checkForm `yaml:"checks" max:"2000" help:"Rules that each row has to meet before it is written."`
	Mapping
}

type targetForm struct {
	written
	Table        Name            `yaml:"table,kind,bare" help:"The table, as NAME or SCHEMA.NAME. It is made if it is missing."`
	Connection   string          `yaml:"connection" for:"table" as:"connection" default:"warehouse" help:"Where the table is. The default is warehouse."`
	Partitioning []Name          `yaml:"partitioning" for:"table" help:"How the table is partitioned: by a column, or by a transform such as month(sold_on)."`
	Grants       []later[[]Name] `yaml:"grants" for:"table" as:"map" help:"The roles that get each privilege: select, insert, update, delete or references."`
	Target
	fileForm
}

func (targetForm) shape() Shape { return Shape{What: "a target"} }

func (l *loader) readMappings(files []parsed) {
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file.path), path.Ext(file.path))
		if other := l.files[strings.ToLower(name)]; other != nil {
			l.failf(diag.Pos{File: file.path, Line: 1, Col: 1}, "mapping %q is already defined in %s", name, other.path).
				hint("a mapping is named after its file, so rename one of the two")
			continue
		}
		l.files[strings.ToLower(name)] = &mappingFile{name: name, parsed: file}
		l.mappingNames = append(l.mappingNames, name)
	}
	names := sortedKeys(l.files)
	for _, name := range names {
		l.readMapping(l.files[name])
	}
	for _, name := range names {
		file := l.files[name]
		if file.mapping == nil {
			continue
		}
		l.Mappings = append(l.Mappings, file.mapping)
		if file.mapping.Target == nil && !file.reused {
			l.failf(file.mapping.Pos, "mapping %s has no target", file.name).
				hint("add target: SCHEMA.TABLE, or reuse it in another with {mapping: %s}", file.name)
		}
	}
}

// find returns the mapping of that name, or nil.
func (l *loader) find(name Name) *mappingFile {
	file := l.files[strings.ToLower(name.Text)]
	if file == nil && name.Text != "" {
		l.unknown(name, "mapping", l.mappingNames)
	}
	return file
}

// reuse returns the named mapping, or nil if its flow cannot be used.
func (l *loader) reuse(name Name) *mappingFile {
	file := l.find(name)
	if file == nil {
		return nil
	}
	file.reused = true
	if start := slices.Index(l.reading, file.name); start >= 0 {
		l.failf(name.Pos, "mappings reuse each other: %s -> %s", strings.Join(l.reading[start:], " -> "), file.name)
		return nil
	}
	l.readMapping(file)
	if file.mapping == nil {
		return nil
	}
	if file.mapping.IsIncremental() && len(file.mapping.Feeds()) == 0 {
		l.failf(name.Pos, "mapping %s is incremental and cannot be reused", file.name).
			hint("move `incremental` to the source that reuses the mapping, or read the mapping's target")
	}
	if len(file.mapping.Feeds()) > 0 {
		l.failf(name.Pos, "mapping %s reads a journal and cannot be reused", file.name).
			hint("read its target, or make the journal this mapping's main source")
		return nil
	}
	return file
}

func (l *loader) readMapping(file *mappingFile) {
	if file.read {
		return
	}
	file.read = true
	doc, ok := l.document(file.parsed, "a mapping")
	if !ok {
		return
	}
	l.reading = append(l.reading, file.name)
	defer func(earlier int) {
		l.reading = l.reading[:len(l.reading)-1]
		errs := diag.List(l.errs[:earlier])
		errs.Add(l.NameMisfits(file.path, errors.Join(l.errs[earlier:]...)))
		l.errs = errs
	}(len(l.errs))

	doc.Value = Value{Kind: Map, Pos: doc.Name.Pos, Fields: l.withDefaults(file, doc.Value.Fields)}
	form := decode[mappingForm](l, doc)
	m, r := &form.Mapping, form.record
	m.Name, m.Automap = file.name, m.Automap || len(m.Columns) == 0
	m.addExtraColumns(form.ExtraColumns)
	file.sources, ok = l.readFlow(m, form.Source, form.Joins)
	m.Target = l.target(form.Target, form.Schema)
	m.Checks = l.checks(form.Checks, m.targetConnection())
	if m.Target != nil && m.Target.Model != nil {
		m.Checks = append(m.Checks, m.Target.Model.Checks...)
		if !r.has("key") {
			m.Key = m.Target.Model.Key
		}
	}
	l.checkAudits(m, r)
	l.checkPeriodFits(m, r)
	if file.query != nil {
		l.checkQuery(m.Source.Query)
		replacesRows(m)
	}
	l.checkKey(m)
	l.dropSequenceKey(m)
	l.checkFeed(m)
	l.checkStreaming(m, r)
	if ok && (m.Target != nil || !r.has("target")) {
		l.checkTests(m, r)
		file.mapping = m
	}
}

// readFlow reads the source and the joins, and counts all the sources behind them.
func (l *loader) readFlow(m *Mapping, source *sourceForm, joins []joinForm) (sources int, ok bool) {
	fr := &flowReader{loader: l, aliases: map[string]bool{}}
	if source != nil {
		m.Source, ok = fr.source(*source, mainSource)
	}
	for _, form := range joins {
		if join, ok := fr.join(form); ok {
			m.Joins = append(m.Joins, join)
		}
	}
	if fr.sources > maxSources {
		l.failf(m.Pos, "mapping %s has more than %d sources, counting those of the mappings that it reuses", m.Name, maxSources).
			hint("give a reused mapping a target, and read that")
		return 0, false
	}
	return fr.sources, ok
}

func (l *loader) target(form *targetForm, schema Name) *Target {
	if form == nil {
		return nil
	}
	t := &form.Target
	l.design(t, form)
	t.Table = l.table(inSchema(form.Table, schema), form.Connection)
	if t.Table != nil {
		t.Model = l.models[tableLocation(t.Table)]
		return t
	}
	t.File = l.file(form.fileForm)
	if t.File != nil {
		l.checkWritable(t.File)
		t.Model = l.FileModel(t.File.Path)
		return t
	}
	return nil
}

func (m *Mapping) targetConnection() string {
	if m.Target != nil && m.Target.Table != nil {
		return m.Target.Table.Connection
	}
	return DefaultConnection
}

// checkKey finds a misspelt key early, where the mapping lists all its columns.
func (l *loader) checkKey(m *Mapping) {
	if m.Automap {
		return
	}
	var columns []string
	listed := map[string]bool{}
	for _, column := range m.Columns {
		columns, listed[strings.ToLower(column.Name.Text)] = append(columns, column.Name.Text), true
	}
	for _, key := range m.Key {
		if !listed[strings.ToLower(key.Text)] {
			l.unknown(key, "column", columns)
		}
	}
}
