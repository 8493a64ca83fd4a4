package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/flow"
	"github.com/kmrun/kmrun/engine/mapping"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// Before gives the mapping's `before` statements that run ahead of everything else, and commit. They may make or
// refresh a source, so they come before the mapping is described.
func (j *Job) Before(ctx context.Context, catalog Catalog, setting Setting) ([]Step, error) {
	steps, err := j.script(ctx, j.env(catalog, setting.Now), setting.Home, "before", j.Mapping.Before)
	if err == nil && setting.Dry {
		steps, err = enclosed(steps, "a dry run's")
	}
	return slices.DeleteFunc(steps, func(s Step) bool { return j.writesTarget(s.SQL, setting.Target) }), err
}

func (d *Description) describeScripts(ctx context.Context, env flow.Env) (err error) {
	if d.Static {
		return nil
	}
	if d.before, err = d.script(ctx, env, d.Home, "before", d.Mapping.Before); err != nil {
		return err
	}
	d.before = slices.DeleteFunc(d.before, func(s Step) bool { return !d.writesTarget(s.SQL, d.Target) })
	if d.after, err = d.script(ctx, env, d.Home, "after", d.Mapping.After); err == nil {
		d.after, err = enclosed(d.after, "the target's")
	}
	return err
}

// transactionWords are all that a statement which starts or ends a transaction has. A PL/SQL block has others.
var transactionWords = strings.Fields(`begin start commit end rollback abort transaction work and no chain , isolation level
	serializable repeatable read committed uncommitted write only not deferrable batch immediate wait nowait`)

// enclosed fits a script into a transaction that it must not end, by leaving out its own BEGIN and COMMIT.
func enclosed(steps []Step, whose string) ([]Step, error) {
	var kept []Step
	for _, step := range steps {
		tokens := sqltext.Tokens(step.SQL)
		switch {
		case len(tokens) == 0 || slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return !slices.ContainsFunc(transactionWords, t.Is) }):
			kept = append(kept, step)
		case tokens[0].Is("rollback") || tokens[0].Is("abort"):
			return nil, diag.Invalidf(step.Pos, "`%s` runs in %s transaction, which it cannot roll back", step.Name, whose).
				WithHint("use SAVEPOINT and ROLLBACK TO, or take the statement away")
		}
	}
	return kept, nil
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

// writesTarget reports whether a statement changes the target's rows. Such a statement has to share the target's
// transaction, or a failed run would leave the target half changed.
func (j *Job) writesTarget(statement string, target dialect.TableName) bool {
	table := j.Mapping.Target.Table
	return table != nil && slices.ContainsFunc(writtenTables(sqltext.Tokens(statement)), func(name dialect.TableName) bool {
		usual := name.Schema == "" && (table.Name.Schema == "" || target.Schema == "public" || target.Schema == "main")
		return strings.EqualFold(name.Name, target.Name) && (usual || strings.EqualFold(name.Schema, target.Schema))
	})
}

func writtenTables(tokens []sqltext.Token) []dialect.TableName {
	var tables []dialect.TableName
	for i, token := range tokens {
		if !slices.ContainsFunc([]string{"insert", "update", "delete", "merge", "truncate"}, token.Is) || i > 0 && !tokens[0].Is("with") {
			continue
		}
		for rest := tokens[i+1:]; len(rest) > 0; rest = rest[1:] {
			if slices.ContainsFunc([]string{"into", "from", "table", "only", "or", "replace", "ignore", ","}, rest[0].Is) {
				continue
			}
			var name dialect.TableName
			for ; len(rest) > 2 && rest[1].Is("."); rest = rest[2:] {
				name.Schema = rest[0].Text
			}
			name.Name = rest[0].Text
			if tables = append(tables, name); !token.Is("truncate") {
				break
			}
		}
	}
	return tables
}
