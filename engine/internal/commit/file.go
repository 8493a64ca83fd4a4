package commit

import (
	"path/filepath"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// fileCommit writes a file under a temporary name. That name commits with the state, and the executor then renames the file.
type fileCommit struct{ Protocol }

func (c fileCommit) Traits() describe.CommitTraits {
	traits := c.Protocol.Traits()
	traits.CanUndo = false // rows that were added to a file cannot be told from the others
	return traits
}

func (fileCommit) Publishes(*draft.Draft) bool { return true }

func (fileCommit) Destination(p *draft.Draft) *step.Pipe {
	target := &file.Target{Path: p.TargetPath(), Format: p.Mapping.Target.File.Format, Append: !p.Strategy.Removes}
	return &step.Pipe{File: target, Temporary: filepath.Join(filepath.Dir(target.Path), p.PendingName(p.RunID)), Columns: p.Flow.Plain()}
}

func (fileCommit) Guards(p *check.Guard) (measure, refuse step.List) { return nil, p.GuardFile() }
