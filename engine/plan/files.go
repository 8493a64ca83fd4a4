package plan

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/driver/file"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/store"
)

// filesPerStatement keeps the statements that record loaded files small.
const filesPerStatement = 500

// narrowed is a catalog in which one file source holds only the files that are still to be loaded.
type narrowed struct {
	flow.Catalog
	spec  *mapping.File
	files []file.Entry
}

func (n narrowed) Files(ctx context.Context, spec *mapping.File, only []file.Entry, expected []string) (file.Source, []dialect.Column, error) {
	if spec == n.spec {
		only = n.files
	}
	return n.Catalog.Files(ctx, spec, only, expected)
}

// pendingFiles finds the files that no run has loaded. If there is none, it gives one to tell the columns by.
func (d *Description) pendingFiles(catalog Catalog) ([]file.Entry, error) {
	inc, spec := &d.increment, d.Mapping.Source.File
	found, err := catalog.Match(spec.Path)
	if inc.idle = len(found) == 0; err != nil || inc.idle {
		return nil, err
	}
	loaded, moved := map[string]store.File{}, map[store.File]bool{}
	if inc.past != nil {
		present := map[string]bool{}
		for _, entry := range found {
			present[entry.Path] = true
		}
		for _, known := range d.Loaded {
			if loaded[known.Path] = known; !present[known.Path] {
				known.Path = ""
				moved[known] = true
			}
		}
	}
	var pending []file.Entry
	for _, entry := range found {
		now := store.File{Size: entry.Size, Modified: entry.Modified.UnixNano()}
		before, known := loaded[entry.Path]
		if known && before.Size == now.Size && before.Modified == now.Modified {
			continue
		}
		if now.Digest, err = catalog.Digest(entry); err != nil {
			return nil, err
		}
		renamed := moved[now]
		now.Path = entry.Path
		inc.seen = append(inc.seen, now)
		switch {
		case renamed || known && before.Digest == now.Digest:
		case known && !d.Strategy.Repeatable:
			return nil, diag.Errorf(diag.Refused, spec.Pos, "%s has changed since it was loaded, and appending it again could double its rows", entry.Path).
				WithHint("give new data a new file name, or run with --reload to add only the rows that the target lacks")
		default:
			pending = append(pending, entry)
		}
	}
	if inc.exhausted = len(pending) == 0; inc.exhausted {
		return []file.Entry{slices.MaxFunc(found, func(a, b file.Entry) int { return a.Modified.Compare(b.Modified) })}, nil
	}
	return pending, nil
}

func (b *builder) recordFiles() []Step {
	if !b.increment.files {
		return nil
	}
	var steps []Step
	if b.increment.past == nil && len(b.Loaded) > 0 {
		steps = b.bookkeeping("forget_files", b.operands())
	}
	for files := range slices.Chunk(b.increment.seen, filesPerStatement) {
		with := b.operands()
		with.Files = files
		steps = slices.Concat(steps, b.bookkeeping("forget_files", with), b.bookkeeping("record_files", with))
	}
	return steps
}
