package source_test

import (
	"reflect"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/plantest"
	"github.com/kmrun/kmrun/engine/internal/source"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

const keyed = "\ntarget: dw.product\nkey: [id]\nikm: {use: merge, deletes: delete}"

func TestEachKindOfSourceHasItsTraitsInASecondRun(t *testing.T) {
	const merged = "\ntarget: dw.product\nkey: [id]"
	for definition, want := range map[string]describe.SourceTraits{
		"source: src.item" + merged:                                     {},
		"source: {table: src.item, incremental: {column: id}}" + merged: {Continues: true, Resumes: true, Overlaps: true},
		"source: {file: in/*.csv, incremental: files}" + merged:         {Continues: true, Resumes: true, ReadsOnce: true},
		"source: {journal: j}" + keyed:                                  {Continues: true, ReadsOnce: true, SaysDeletes: true},
		// A watermark cannot see deletes, so an IKM that removes rows gets a mirror.
		"source: {table: src.item, incremental: {column: id}}" + keyed: {Continues: true, Resumes: true, Overlaps: true, SaysDeletes: true, Mirrored: true, KeepsRejects: true},
	} {
		got := plantest.New(t, dialect.Postgres, definition).Loaded().Describe().Traits()
		got.Mirrors, got.MirroredInputs = nil, nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got: %+v\nwant: %+v", definition, got, want)
		}
	}
}

func TestAWatermarkIsGivenUpWhenOtherRowsMayNowBelong(t *testing.T) {
	const watermark = "source: {table: src.item, incremental: {column: id}}\ntarget: dw.product\nkey: [id]\n"
	for edited, resumes := range map[string]bool{
		"where: shop = 1":                  true,
		"where: shop  =  1 -- the old one": true,
		"where: shop = 2":                  false,
		"":                                 false,
	} {
		m := plantest.New(t, dialect.Postgres, watermark+"where: shop = 1").Loaded().Edited(watermark + edited)
		if got := m.Describe().Traits().Resumes; got != resumes {
			t.Errorf("with %q, resumes is %v", edited, got)
		}
	}
}

func TestWhereAMappingTakesUpItsJournal(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*store.Window)
		want   source.Resumption
	}{
		"as usual":               {func(*store.Window) {}, source.Resumption{After: 10, Continues: true}},
		"after a purge":          {func(w *store.Window) { w.Purged = 11 }, source.Resumption{Copy: true, Missed: true}},
		"after a restart":        {func(w *store.Window) { w.Changes.Name = "another" }, source.Resumption{Copy: true}},
		"after a column is gone": {func(w *store.Window) { w.Columns = w.Columns[:2] }, source.Resumption{After: 10, Continues: true, Copy: true}},
	} {
		m := plantest.New(t, dialect.Postgres, "source: {journal: j}"+keyed).Loaded()
		feed := m.Job.Mapping.Source.Journal
		window := m.Setting.Windows[feed.Table]
		c.change(window)
		if got, err := source.Resume(m.Job, m.Setting.State, feed, window, false); err != nil || got != c.want {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, c.want)
		}
	}
}

func TestOnlyNewFilesAreRead(t *testing.T) {
	m := plantest.New(t, dialect.DuckDB, "source: {file: in/*.csv, incremental: files}\ntarget: dw.product").Loaded()
	if files := m.Describe().Flow.Inputs[0].Files.Files; len(files) != 1 || files[0].Path != "in/2.csv" {
		t.Errorf("got %v", files)
	}
	m.Catalog.Entries = m.Catalog.Entries[:1]
	if !m.Describe().Traits().Exhausted {
		t.Error("a source with no new file is not exhausted")
	}
}
