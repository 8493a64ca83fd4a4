package journal

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/cdc"
	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/driver"
	"github.com/kmrun/kmrun/engine/module"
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
		return diag.Invalidf(diag.Pos{File: k.Module.File}, "its reader needs a step %s with action=reader", name)
	}
	step := k.Module.Steps[at]
	if !k.Enabled(step) {
		return nil
	}
	settings, current := c.Reader, c.Table
	c.Reader, c.Rows, c.Table = with.Values, with.Rows, nil
	for _, t := range c.Tables {
		if with.Table != nil && t.captured.Name == with.Table.Name {
			c.Table = t
		}
	}
	sql, err := k.Render(step)
	if c.Reader, c.Rows, c.Table = settings, nil, current; err != nil || sql == "" {
		return err
	}
	return statement{Step: step, sql: sql}.fail(run(sql))
}

// Recopy implements cdc.JKM.
func (k *jkm) Recopy(index int, reason string) {
	t := k.context.Tables[index]
	k.j.state.Tables[t.key].Epoch = rand.Text()
	k.j.Notes = append(k.j.Notes, fmt.Sprintf("%s, so the subscribers of %s take a new copy", reason, t.captured.Name))
}
