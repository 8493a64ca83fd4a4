package executor

import (
	"context"
	"time"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/internal/driver"
)

// TargetRules says how a mapping keeps its target, which must exist, and names the lock that the target's writers take.
// It only reads. The rules see the database's clock.
func (e *Executor) TargetRules(ctx context.Context, j *job.Job) (rules check.TargetRules, lock string, err error) {
	w, err := e.newWorkspace(j, job.Setting{Now: time.Now(), CheckOnly: true, OutlivesRun: true})
	if err != nil {
		return rules, "", err
	}
	defer w.close()
	if err := w.look(ctx); err != nil {
		return rules, "", err
	}
	description, err := plan.Describe(ctx, j, w, w.setting)
	if err != nil {
		return rules, "", err
	}
	rules, err = check.RulesOfTarget(description.Description)
	return rules, w.lockName(), err
}

// Yield lets other processes have the databases that only one can have at a time.
func (e *Executor) Yield() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.connections {
		if database, ok := c.Database.(driver.Yielder); ok {
			database.Yield()
		}
	}
}
