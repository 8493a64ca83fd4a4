package journal

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/driver"
)

var _ cdc.JKM = (*jkm)(nil)

// Connect implements cdc.JKM.
func (k *jkm) Connect(ctx context.Context) (driver.Session, error) {
	return k.j.Connections.Session(ctx, k.j.spec.Connection)
}

// Call implements cdc.JKM.
func (k *jkm) Call(name string, with cdc.Arguments, run func(sql string) error) error {
	c := k.context
	at := slices.IndexFunc(k.Module.Steps, func(step *module.Step) bool {
		return step.Name == name && slices.Contains(step.Actions, "reader") && k.Module.Chosen(step, c.Dialect.Name)
	})
	if at < 0 {
		return diag.Invalidf(diag.Pos{File: k.Module.File}, "the JKM's log reader needs a step named %s with action=reader", name)
	}
	step := k.Module.Steps[at]
	if !k.Enabled(step) {
		return nil
	}
	settings, current := c.Reader, c.Table
	c.Reader, c.Rows, c.Table = with.Values, with.Rows, nil
	for _, t := range c.Tables {
		if with.Table != nil && t.captured.Name == with.Table.Name {
			// The request leaves out a column that the journal does not read for now.
			c.Table = new(*t)
			c.Table.Wanted = module.Columns(k.j.origin, with.Table.Columns)
		}
	}
	sql, err := k.Render(step)
	c.Reader, c.Rows, c.Table = settings, nil, current
	if err != nil || sql == "" {
		return err
	}
	return statement{Step: step, sql: sql}.fail(run(sql))
}

// Recopy implements cdc.JKM.
func (k *jkm) Recopy(index int, reason string) { k.j.recopy(k.context.Tables[index].key, reason) }

// span is a run of transactions.
type span struct{ First, Last int64 }

// maxSpans bounds the statement that removes skipped transactions. The last span takes in all that follow it.
const maxSpans = 200

// Skip implements cdc.JKM.
func (k *jkm) Skip(index int, position int64, reason string) {
	key := k.context.Tables[index].key
	spans := k.skipped[key]
	if len(spans) == 0 {
		k.j.recopy(key, reason)
	} else if last := &spans[len(spans)-1]; position <= last.Last+1 || len(spans) == maxSpans {
		last.First, last.Last = min(last.First, position), max(last.Last, position)
		return
	}
	k.skipped[key] = append(spans, span{position, position})
}

// removeSkipped removes the rest of each transaction that was skipped, which could leave a row as no commit did.
func (k *jkm) removeSkipped(ctx context.Context) error {
	for key, spans := range k.skipped {
		if err := k.j.onStore().removeTransactions(ctx, k.j.changes(key), spans); err != nil {
			return err
		}
	}
	return nil
}

// Stop implements cdc.JKM.
func (k *jkm) Stop(index int, reason string) {
	if key := k.context.Tables[index].key; !k.j.state.Tables[key].NeedsInstall {
		k.j.stopTable(key, reason)
		k.j.state.Tables[key].NeedsInstall = true
	}
}
