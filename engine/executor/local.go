package executor

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/driver/wire"
	"github.com/kmrun/kmrun/engine/local"
	"github.com/kmrun/kmrun/engine/module"
	"github.com/kmrun/kmrun/engine/plan"
	"github.com/kmrun/kmrun/engine/store"
)

// runLocally runs a step that writes or reads a file, or runs a program.
func (t *task) runLocally(ctx context.Context, step plan.Step) (written int64, err error) {
	folder, err := t.privateFolder()
	if err != nil {
		return 0, err
	}
	var result []module.Row
	if step.Pipe == nil {
		result, err = folder.Do(ctx, step.Local, step.SQL, step.Input)
	} else {
		p := *step.Pipe
		var send func(context.Context, io.Writer) error
		if send, err = t.sender(ctx, step, &p); err != nil {
			return 0, err
		}
		written, err = driver.Pipe(ctx, func(ctx context.Context, w io.Writer) error { return send(ctx, wire.NewMeter(w, t.observer.Loaded)) },
			func(r io.Reader) (rows int64, err error) {
				rows, result, err = folder.WriteRows(step.Local.Write, p.Columns, r)
				return rows, err
			})
	}
	if step.Into != "" {
		t.tally.Results[step.Into] = result
	}
	return written, err
}

// privateFolder is made when it is first needed. The holder of the target's lock can remove those of runs that died.
func (w *workspace) privateFolder() (local.Folder, error) {
	project := w.executor.Planner.Project
	if w.folder == "" {
		url, _ := project.URL(w.setting.Home) // the connection is open by now
		prefix := "kmrun-" + store.Hash(project.Dir, project.Mask(url), w.lockName(), w.job.Mapping.Name) + "-"
		entries, _ := os.ReadDir(os.TempDir()) // what cannot be seen or removed is another user's
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix) {
				_ = os.RemoveAll(filepath.Join(os.TempDir(), entry.Name()))
			}
		}
		var err error
		if w.folder, err = os.MkdirTemp("", prefix); err != nil {
			return local.Folder{}, err
		}
	}
	return local.Folder{Dir: w.folder, Project: project.Dir, Mask: project.Mask}, nil
}

func (w *workspace) dropFolder() {
	if w.folder != "" {
		_ = os.RemoveAll(w.folder) // the next run removes what is left
		w.folder = ""
	}
}
