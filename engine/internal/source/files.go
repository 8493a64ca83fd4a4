package source

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// filesSource reads the files of a glob that no earlier run has loaded, and those that have changed.
type filesSource struct{ wholeSource }

func (s filesSource) Traits() describe.SourceTraits {
	traits := s.incrementTraits()
	traits.ReadsOnce, traits.Exhausted = traits.Resumes, s.increment.exhausted
	return traits
}

func (s filesSource) Show(c *job.IntegrateContext) { s.showIncrement(c) }
func (filesSource) reader(p wholeReader) Reader    { return filesReader{incrementReader{p}} }

type filesReader struct{ incrementReader }

func (p filesReader) Remember(next *store.State) {
	next.Increment = new(p.increment.carriedOver())
	next.Increment.OnlyFiles = p.onlyFiles()
}

// filesPerStatement keeps the statements that record loaded files small.
const filesPerStatement = 500

// narrowed is a catalog in which one file source holds only the files that are still to be loaded.
type narrowed struct {
	flow.Catalog
	spec  *mapping.File
	files []file.Entry
}

func (n narrowed) Files(ctx context.Context, spec *mapping.File, source file.Source) (file.Source, []dialect.Column, error) {
	if spec == n.spec {
		source.Files = n.files
	}
	return n.Catalog.Files(ctx, spec, source)
}

// sourceFile is one of the files that a glob matches now.
type sourceFile struct {
	file.Entry
	// was is its record from an earlier run, perhaps under another path, and now the record that this run leaves.
	// Was has no path for a new file.
	was, now store.File
	// changed means that it no longer gives the rows that were loaded. Growth is set if it has only become longer.
	changed bool
	growth  *file.Growth
	// read means that this run reads it.
	read bool
}

// fileSet is the state of a source that loads each file once.
type fileSet struct {
	present []*sourceFile
	// gone are the loaded files that the glob no longer matches.
	gone []store.File
	// overwritten means that another loaded file has been renamed over one of those, whose record is then lost.
	overwritten bool
	// replaces means that the files' rows take the place of all that the target has.
	replaces bool
}

// pendingFiles chooses the files to read. If there is none, it gives one to tell the columns by.
func (d *Source) pendingFiles(ctx context.Context, catalog job.Catalog) ([]file.Entry, error) {
	inc := &d.increment
	found, err := catalog.Match(d.Mapping.Source.File.Path)
	inc.idle = len(found) == 0
	if err != nil || inc.idle {
		return nil, err
	}
	if inc.fileSet, err = d.compareFiles(ctx, catalog, found); err != nil {
		return nil, err
	}
	for _, f := range inc.present {
		f.read = inc.past == nil || f.was.Path == "" || f.changed
	}
	switch {
	case !d.Strategy.Repeatable:
		err = d.appendChanges()
	case d.Strategy.Grain == "key" && len(d.Mapping.Key) > 0:
		err = d.mergeChanges()
	}
	if err != nil {
		return nil, err
	}
	var pending []file.Entry
	for _, f := range inc.present {
		if f.read {
			pending = append(pending, f.Entry)
		}
	}
	inc.exhausted = len(pending) == 0
	if inc.exhausted {
		return []file.Entry{slices.MaxFunc(found, func(a, b file.Entry) int { return a.Modified.Compare(b.Modified) })}, nil
	}
	return pending, nil
}

// compareFiles matches the files that are there with those that earlier runs have loaded.
func (d *Source) compareFiles(ctx context.Context, catalog job.Catalog, found []file.Entry) (set fileSet, err error) {
	unmatched := map[string]store.File{}
	for _, known := range d.Loaded {
		unmatched[known.Path] = known
	}
	match := func(f *sourceFile, known store.File) {
		f.was, f.now.RunID = known, known.RunID
		delete(unmatched, known.Path)
	}
	for _, entry := range found {
		f, known := &sourceFile{Entry: entry}, unmatched[entry.Path]
		f.now = store.File{Path: f.Path, Size: f.Size, Modified: f.Modified.UnixNano(), Digest: known.Digest, RunID: d.RunID}
		if known.Path == "" || identity(f.now) != identity(known) {
			if f.now.Digest, err = catalog.Digest(entry); err != nil {
				return set, err
			}
		}
		set.present = append(set.present, f)
		if f.now.Digest == known.Digest {
			match(f, known)
		}
	}
	// A renamed file is matched before a changed one, since a new file may have taken its name, as when a log is rotated.
	moved := map[store.File][]store.File{}
	for _, known := range d.Loaded {
		if _, left := unmatched[known.Path]; left {
			moved[identity(known)] = append(moved[identity(known)], known)
		}
	}
	for _, f := range set.present {
		if same := moved[identity(f.now)]; f.was.Path == "" && len(same) > 0 {
			match(f, same[0])
			moved[identity(f.now)], f.changed = same[1:], !slices.Equal(file.Folders(f.was.Path), file.Folders(f.Path))
		}
	}
	source := file.Source{Format: d.Mapping.Source.File.Format, Expected: flow.MentionedNames(d.Mapping)}
	for _, f := range set.present {
		if known, taken := unmatched[f.Path]; taken && f.was.Path != "" {
			set.overwritten = true
		} else if taken {
			match(f, known)
			f.changed = true
			if f.growth, err = catalog.Growth(ctx, source, f.Entry, known); err != nil {
				return set, err
			}
		}
	}
	set.gone = slices.DeleteFunc(slices.Clone(d.Loaded), func(known store.File) bool { return unmatched[known.Path] != known })
	return set, nil
}

// identity is what a file keeps when it is renamed.
func identity(f store.File) store.File {
	return store.File{Size: f.Size, Modified: f.Modified, Digest: f.Digest}
}

// Record brings the list of loaded files up to date. A run that reads everything starts it afresh.
func (p filesReader) Record() step.List {
	inc := p.increment

	var steps step.List
	var outdated, current []store.File
	for _, f := range inc.present {
		if inc.past == nil || f.now != f.was {
			current = append(current, f.now)
		}
		if inc.past != nil && f.now != f.was && f.was.Path != "" {
			outdated = append(outdated, f.was, f.now)
		}
	}
	if inc.past == nil && len(p.Loaded) > 0 {
		steps = p.Bookkeeping(p.OnState().ForgetFiles(nil))
	}
	for some := range slices.Chunk(outdated, filesPerStatement) {
		steps = append(steps, p.Bookkeeping(p.OnState().ForgetFiles(some))...)
	}
	for some := range slices.Chunk(current, filesPerStatement) {
		steps = append(steps, p.Bookkeeping(p.OnState().RecordFiles(some))...)
	}
	return append(steps, p.changedFileNotes()...)
}
