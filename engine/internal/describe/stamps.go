package describe

import (
	"context"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/flow"
)

// describeStamps finds the audit columns: those that are never compared and read no source. An IKM can write them where it
// has no row of the flow, as when it flags a key as deleted or adds a placeholder.
func (d *Description) describeStamps(ctx context.Context, env flow.Env) error {
	for _, spec := range d.Mapping.Columns {
		onChange := spec.OnChange.Text
		if onChange == "" && spec.Expr.IsStamp() {
			onChange = "ignore"
		}
		// A flow that reads the target leaves out the columns which that has yet to get.
		c, _ := d.Flow.Column(spec.Name)
		if onChange != "ignore" && onChange != "keep" || c == nil || slices.Contains(d.Flow.Key, c) || d.Column(c).Time {
			continue
		}
		value, err := env.Stamp(ctx, d.Flow, c, spec)
		if err != nil {
			return err
		}
		if stamp := d.Column(c); value != "" {
			stamp.Expr, stamp.OnChange = value, onChange
			d.Stored.Stamps = append(d.Stored.Stamps, stamp)
		}
	}
	return nil
}
