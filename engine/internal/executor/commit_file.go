package executor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// fileCommit renames a file once the state that names it has committed. A run that dies in between leaves that to the next.
type fileCommit struct {
	protocol
	workspace *workspace
}

func (c fileCommit) recoverFile() error {
	if state := c.workspace.setting.State; state != nil && state.Pending != "" {
		return c.rename(state.Pending)
	}
	return nil
}

func (c fileCommit) publish() error {
	return c.rename(c.workspace.job.PendingName(c.workspace.setting.RunID))
}

// rename gives a committed file the target's name, in one step.
func (c fileCommit) rename(pending string) error {
	path := c.workspace.job.TargetPath()
	err := os.Rename(filepath.Join(filepath.Dir(path), filepath.Base(pending)), path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		syncFolder(filepath.Dir(path))
	}
	return err
}

// syncFolder makes a folder's entries durable, where the system can.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

// discard removes half-written target files. It waits until it is sure that none of them was committed.
func (fileCommit) discard(t *task) error {
	if t.plan == nil || t.unit.inDoubt {
		return nil
	}
	folder := filepath.Dir(t.job.TargetPath())
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		committed := t.unit.committed && entry.Name() == t.job.PendingName(t.run.ID)
		if strings.HasPrefix(entry.Name(), t.job.PendingName("")) && !committed {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}
