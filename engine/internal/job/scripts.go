package job

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// beforeHint is given with any failure, since only the database knows which statements a transaction can hold.
const beforeHint = "`before` runs in the target's transaction; if this statement cannot run in one, as VACUUM cannot, move it to `prepare`"

// Scripts are a mapping's own statements that run before its sources are read. They may make or refresh a source, so
// they come before the mapping is described.
type Scripts struct {
	// Prepare steps commit one by one. Before steps open the target's transaction.
	Prepare, Before step.List
}

// Scripts renders the mapping's `prepare` and `before`.
func (j *Job) Scripts(ctx context.Context, catalog Catalog, setting Setting) (scripts Scripts, err error) {
	env := j.Env(catalog, setting)
	if scripts.Prepare, err = j.script(ctx, env, setting.TargetConn, "prepare", j.Mapping.Prepare); err == nil && setting.Dry {
		scripts.Prepare, err = enclosed(scripts.Prepare, "a dry run's")
	}
	if err != nil {
		return scripts, err
	}
	if scripts.Before, err = j.script(ctx, env, setting.TargetConn, "before", j.Mapping.Before); err == nil {
		scripts.Before, err = enclosed(scripts.Before, "the target's")
	}
	scripts.Before.Edit(func(s *step.Statement) { s.Hint = beforeHint })
	return scripts, err
}

// transactionWords are all that a statement which starts or ends a transaction has. A PL/SQL block has others.
var transactionWords = strings.Fields(`begin start commit end rollback abort transaction work and no chain , isolation level
	serializable repeatable read committed uncommitted write only not deferrable batch immediate wait nowait`)

// enclosed fits a script into a transaction that it must not end, by leaving out its own BEGIN and COMMIT.
func enclosed(steps step.List, whose string) (step.List, error) {
	var kept step.List
	for stmt := range steps.Statements() {
		tokens := sqltext.Tokens(stmt.SQL)
		switch {
		case len(tokens) == 0 || slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return !slices.ContainsFunc(transactionWords, t.Is) }):
			kept = append(kept, stmt)
		case tokens[0].Is("rollback") || tokens[0].Is("abort"):
			return nil, diag.Invalidf(stmt.Pos, "`%s` runs in %s transaction, which it cannot roll back", stmt.Name, whose).
				WithHint("use SAVEPOINT and ROLLBACK TO, or remove the statement")
		}
	}
	return kept, nil
}

func (j *Job) script(ctx context.Context, env flow.Env, connection, name string, scripts []mapping.SQL) (step.List, error) {
	var steps step.List
	for _, script := range scripts {
		text, err := env.Render(ctx, connection, script)
		if err != nil {
			return nil, err
		}
		for _, statement := range sqltext.Statements(text) {
			steps = append(steps, step.Statement{Name: name, Pos: script.Pos, Connection: connection, SQL: statement, Authored: statement})
		}
	}
	return steps, nil
}

// AfterScript renders the mapping's `after`.
func (j *Job) AfterScript(ctx context.Context, env flow.Env, targetConn string) (step.List, error) {
	steps, err := j.script(ctx, env, targetConn, "after", j.Mapping.After)
	if err != nil {
		return nil, err
	}
	return enclosed(steps, "the target's")
}
