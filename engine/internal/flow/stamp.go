package flow

import (
	"context"
	"errors"

	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// Stamp gives SQL on the target's connection for a column that reads no source, such as the run's clock, and "" for any other.
// Spec is the column as the mapping has it, since the flow may read the target in the sources' place.
func (e Env) Stamp(ctx context.Context, f *Flow, c *Column, spec mapping.Column) (string, error) {
	if spec.Value != nil {
		value, err := Constant(f.targetDialect, *spec.Value)
		return f.targetDialect.Cast(value, c.Type), err
	}
	if spec.Expr.Text == "" || c.Spec.Expr.Text == spec.Expr.Text && len(c.uses.fields) > 0 {
		return "", nil
	}
	value, err := e.Render(ctx, f.TargetConn, spec.Expr)
	if err != nil { // it needs something that only its own run has, such as a period
		return "", nil
	}
	if !spec.Expr.IsStamp() {
		// With no table to read, the database refuses a column. In WHERE it also refuses an aggregate and a window.
		b := &binder{Env: e, ctx: ctx, flow: f}
		_, err := e.Catalog.Describe(ctx, f.TargetConn, "SELECT 1 AS one"+f.targetDialect.Features().NoTable+" WHERE "+isNull(value))
		if b.refused(err) || errors.Is(err, ErrNeedsConnection) {
			return "", nil
		} else if err != nil {
			return "", err
		}
	}
	return f.targetDialect.Cast(value, c.Type), nil
}
