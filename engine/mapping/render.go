package mapping

import (
	"strings"

	"github.com/kmrun/kmrun/engine/diag"
	"github.com/kmrun/kmrun/engine/dialect"
)

const maxRenderedBytes = 4 << 20

// Env is what a template needs from the database that will run it.
type Env struct {
	// Literal quotes text.
	Literal func(string) string
	// Boolean spells true or false, where SQL has no such words. It may be nil.
	Boolean func(string) string
	// Now is the run's clock, as SQL.
	Now string
	// Table spells a table, whose name is already in its physical schema.
	Table func(dialect.TableName) string
}

// Render fills in the var, now and table actions of the user's SQL.
func (p *Project) Render(sql SQL, env Env) (string, error) {
	if !strings.Contains(sql.Text, "{{") {
		return sql.Text, nil
	}
	pieces, err := compileSQL(sql)
	if err != nil {
		return "", err
	}
	return p.render(pieces, sql.Pos, env)
}

// Validate reports what keeps a mapping from running with the variables at hand. Load leaves these mistakes out, so
// that a variable is needed only when a mapping that uses it is chosen.
func (p *Project) Validate(m *Mapping) error {
	var errs diag.List
	env := Env{Literal: func(text string) string { return text }, Table: dialect.TableName.String}
	used := usageOf(m)
	for _, text := range used.texts {
		_, err := p.Render(text.SQL, env)
		errs.Add(err)
	}
	for _, f := range used.files {
		errs.Add(f.unfilled)
	}
	if m.Target != nil && m.Target.File != nil {
		errs.Add(m.Target.File.unfilled)
	}
	return errs.Err()
}

func (p *Project) render(pieces []piece, pos diag.Pos, env Env) (string, error) {
	var out strings.Builder
	var errs diag.List
	for _, part := range pieces {
		text, err := p.renderPiece(part, pos, env)
		errs.Add(err)
		if out.Len()+len(text) > maxRenderedBytes {
			return "", diag.Invalidf(pos, "the template yields more than %d MiB", maxRenderedBytes>>20)
		}
		out.WriteString(text)
	}
	if err := errs.Err(); err != nil {
		return "", err
	}
	return out.String(), nil
}

func (p *Project) renderPiece(part piece, pos diag.Pos, env Env) (string, error) {
	switch part.kind {
	case varPiece:
		return p.variable(part.text, pos, func(v Value) string { return v.SQL(env) })
	case rawPiece:
		return p.variable(part.text, pos, func(v Value) string { return v.Text })
	case nowPiece:
		return env.Now, nil
	case tablePiece:
		name, err := p.tableName(Name{Text: part.text, Pos: pos})
		if err != nil {
			return "", err
		}
		return env.Table(p.deferral.redirect(name, pos)), nil
	}
	return part.text, nil
}

func (p *Project) variable(name string, pos diag.Pos, spell func(Value) string) (string, error) {
	value, declared := p.Vars[name]
	items := value.oneOrMany()
	if !declared {
		err := diag.Unknown(pos, "variable", name, sortedKeys(p.Vars))
		if !strings.HasPrefix(err.Hint, "did you mean") {
			err.Hint = "give it with --var " + name + "=VALUE, or under vars in kmrun.yaml"
		}
		return "", err
	}
	if len(items) == 0 {
		return "", diag.Invalidf(pos, "variable %q has no value", name).WithHint("give it with --var %s=VALUE", name)
	}
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", "), nil
}

// SQL spells a scalar as a literal, given the function that quotes text.
func (v Value) SQL(env Env) string {
	switch {
	case v.Kind == Null:
		return "NULL"
	case v.Kind == String:
		return env.Literal(v.Text)
	case v.Kind == Bool && env.Boolean != nil:
		return env.Boolean(strings.ToLower(v.Text))
	case strings.HasPrefix(v.Text, "-"):
		return "(" + v.Text + ")" // after a minus sign it would begin a comment
	}
	return v.Text
}
