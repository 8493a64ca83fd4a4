package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// Before gives the mapping's `before` statements that run ahead of everything else, and commit. They may make or
// refresh a source, so they come before the mapping is described.
func (j *Job) Before(ctx context.Context, catalog Catalog, setting Setting) ([]Step, error) {
	steps, err := j.script(ctx, j.env(catalog, setting.Now), setting.Home, "before", j.Mapping.Before)
	return slices.DeleteFunc(steps, func(s Step) bool { return writesRows(s.SQL, setting.Target.Name) }), err
}

func (d *Description) describeScripts(ctx context.Context, env flow.Env) (err error) {
	if d.Static {
		return nil
	}
	if d.before, err = d.script(ctx, env, d.Home, "before", d.Mapping.Before); err != nil {
		return err
	}
	d.before = slices.DeleteFunc(d.before, func(s Step) bool { return !writesRows(s.SQL, d.Target.Name) })
	d.after, err = d.script(ctx, env, d.Home, "after", d.Mapping.After)
	return err
}

func (j *Job) script(ctx context.Context, env flow.Env, connection, name string, scripts []mapping.SQL) ([]Step, error) {
	var steps []Step
	for _, script := range scripts {
		text, err := env.Render(ctx, connection, script)
		if err != nil {
			return nil, err
		}
		for _, statement := range sqltext.Statements(text) {
			steps = append(steps, Step{Name: name, Pos: script.Pos, Connection: connection, SQL: statement})
		}
	}
	return steps, nil
}

// writesRows reports whether a statement changes the rows of a table of that name. Such a statement has to share the
// target's transaction, or a failed run would leave the target half changed.
func writesRows(statement, table string) bool {
	tokens := sqltext.Tokens(statement)
	for i, token := range tokens {
		if !slices.ContainsFunc([]string{"insert", "update", "delete", "merge", "truncate"}, token.Is) || i > 0 && !tokens[0].Is("with") {
			continue
		}
		rest := tokens[i+1:]
		for len(rest) > 0 && slices.ContainsFunc([]string{"into", "from", "table", "only"}, rest[0].Is) {
			rest = rest[1:]
		}
		for len(rest) > 2 && rest[1].Is(".") {
			rest = rest[2:]
		}
		if len(rest) > 0 && strings.EqualFold(rest[0].Text, table) {
			return true
		}
	}
	return false
}
