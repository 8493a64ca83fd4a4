package job

import (
	"context"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
)

// sliceStatus is what a run has found in the mapping's slice before loading it.
type sliceStatus struct {
	// hash stands for the slice under this run's variables and clock. It is "" if emptying the slice resets nothing.
	hash            string
	filled, emptied bool
}

// ReadSliceStatus finds out whether the slice has been emptied since the last run. Progress is then forgotten, as it is for an
// emptied target. HasRows asks about a relation on the target's connection.
func (j *Job) ReadSliceStatus(ctx context.Context, catalog flow.Catalog, s *Setting, hasRows func(relation string) (bool, error)) error {
	where := j.Mapping.Target.Where
	if where.Text == "" || !j.Continues() || !j.Strategy.Repeatable || s.CheckOnly {
		return nil
	}
	env := j.Env(catalog, *s)
	text, err := env.Render(ctx, s.TargetConn, where)
	s.sliceStatus.hash = store.Hash(text)
	if err != nil || s.State == nil {
		return err
	}
	relation, err := env.SliceOf(ctx, s.TargetConn, s.Target, where)
	if err != nil || relation == "" {
		return err
	}
	if s.sliceStatus.filled, err = hasRows(relation); err == nil && !s.sliceStatus.filled && s.State.FilledSlice == s.sliceStatus.hash {
		s.sliceStatus.emptied = true
		s.State.ForgetProgress()
	}
	return err
}

// SliceEmptied reports whether the mapping's slice has been emptied since the last run.
func (s *Setting) SliceEmptied() bool { return s.sliceStatus.emptied }

// FilledSlice is the slice's hash if the run leaves rows in it, as far as its counts tell.
func (s *Setting) FilledSlice(tally *step.Tally) string {
	counts := tally.Counts
	if s.sliceStatus.filled && counts[step.Deleted] == 0 || counts[step.Inserted]+counts[step.Updated] > 0 {
		return s.sliceStatus.hash
	}
	return ""
}
