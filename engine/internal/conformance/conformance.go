package conformance

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/trial"
	"github.com/kmrun/kmrun/internal/diag"
)

//go:embed scenarios
var scenarios embed.FS

const settings = `
connections: {crm: "duckdb::memory:"}
journals: {j: {tables: [app.t]}}
`

// Inapplicable is a KM's own reason to refuse an engine or a kind of source.
type Inapplicable string

func (why Inapplicable) Error() string { return string(why) }

// Suite tests one KM, with one set of options, on one engine.
type Suite struct {
	KM      *module.Module
	Options []mapping.Field
	Library *module.Library
	// Equip gives a test its scratch databases.
	Equip func(trial.Case) trial.Case
	// Try runs a scenario, and reports whether it passed. Its name may depend on what it finds.
	Try func(scenario func() (name string, err error)) bool
}

// Run tries the scenarios of the KM's kind. If the first fails, the others would only say the same.
func (s Suite) Run(ctx context.Context) error {
	if _, err := s.KM.Bind(s.use(mapping.Use{})); err != nil {
		mistake, _ := errors.AsType[*diag.Error](err)
		return diag.Invalidf(cmp.Or(mistake.Pos, diag.Pos{File: s.KM.File}), "%w", mistake.Err).
			WithHint("give the options under `test_options` in the KM's header; the test tables have the key column id and a column v")
	}
	switch s.KM.Kind {
	case module.Integrate:
		return s.integrate(ctx)
	case module.Load:
		return s.load(ctx)
	case module.Check:
		return s.play(ctx, nil, "first", "rules", "names")
	case module.Journalize:
		return s.play(ctx, nil, "first", "values", "order")
	case module.Reverse:
		return s.reverse(ctx)
	}
	return s.serve(ctx)
}

// play tries the scenarios of some files.
func (s Suite) play(ctx context.Context, data any, files ...string) error {
	for _, file := range files {
		cases, err := s.cases(file, data)
		if err != nil {
			return err
		}
		for _, c := range cases {
			if !s.Try(func() (string, error) { return c.Test.Name, s.explain(c.Run(ctx)) }) && file == "first" {
				return nil
			}
		}
	}
	return nil
}

// use names the KM, with a scenario's options and then those of the suite.
func (s Suite) use(own mapping.Use) mapping.Use {
	return mapping.Use{Name: mapping.Name{Text: s.KM.Name}, Options: slices.Concat(s.Options, own.Options)}
}

// cases renders one file of scenarios, and puts the KM in its place.
func (s Suite) cases(file string, data any) ([]trial.Case, error) {
	project, err := s.render(file, data)
	if err != nil {
		return nil, fmt.Errorf("scenario %s/%s: %w", s.KM.Kind, file, err)
	}
	m := project.Mappings[0]
	switch s.KM.Kind {
	case module.Integrate:
		m.IKM = s.use(m.IKM)
	case module.Check:
		m.CKM = s.use(m.CKM)
	case module.Journalize:
		project.Journals[0].JKM = s.use(mapping.Use{})
	default:
		m.Walk(func(source *mapping.Source) bool { source.LKM = s.use(source.LKM); return true })
	}
	planner := &job.Planner{Project: project, Library: s.Library}
	var cases []trial.Case
	for _, test := range m.Tests {
		test.Programs = mapping.RunPrograms // they are part of the KM that is under test
		cases = append(cases, s.Equip(trial.Case{Planner: planner, Mapping: m, Test: test, OwnKMs: s.KM.Kind == module.Load || s.KM.Kind == module.Journalize}))
	}
	return cases, nil
}

func (s Suite) render(file string, data any) (*mapping.Project, error) {
	templates, err := template.New("").Delims("[[", "]]").Funcs(changeFunctions()).Funcs(template.FuncMap{"list": func(n ...int) []int { return n }}).ParseFS(scenarios, "scenarios/"+string(s.KM.Kind)+"/*")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := templates.ExecuteTemplate(&text, file+".yaml", data); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kmrun-scenario-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return writeProject(dir, map[string]string{"kmrun.yaml": settings, "mappings/scenario.yaml": text.String()})
}

// explain makes a scenario's failure the KM's, since the user has no file of that scenario to look at. Where the
// KM refuses a scenario, the message starts with its title. That only tells a skip from a failure, and both show the message.
func (s Suite) explain(err error) error {
	var parts, explained diag.List
	parts.Add(err)
	for _, part := range parts {
		var inKM *diag.Error
		for cause := part; cause != nil; cause = errors.Unwrap(cause) {
			if known, ok := errors.AsType[*diag.Error](cause); ok && known.Kind == diag.Invalid && strings.HasPrefix(withoutRun(known), s.KM.Title()) {
				return Inapplicable(withoutRun(known))
			} else if ok && strings.HasSuffix(known.Pos.File, ".sql") {
				inKM = known
			}
		}
		switch known, ok := errors.AsType[*diag.Error](part); {
		case inKM != nil:
			part = &diag.Error{Kind: diag.Refused, Pos: inKM.Pos, Err: inKM.Err, Hint: inKM.Hint, SQL: inKM.SQL}
		case ok:
			part = &diag.Error{Kind: diag.Refused, Pos: diag.Pos{File: s.KM.File}, Err: known.Err}
		}
		explained.Add(part)
	}
	return explained.Err()
}

func withoutRun(err *diag.Error) string { return strings.TrimPrefix(err.Err.Error(), "run 1: ") }

// origin is a kind of source that an LKM may take. Source and Joined are maps that lack their closing brace.
type origin struct{ Origin, Source, Joined, Given string }

func (s Suite) load(ctx context.Context) error {
	for _, from := range []origin{
		{"a table", "{connection: crm, table: app.t", "{connection: crm, table: app.u", "t"},
		{"a query", `{connection: crm, query: "select * from app.t", as: t`, "{connection: crm, table: app.u", "app.t"},
		{"a file", "{file: t.csv", "{file: u.csv", "t"},
	} {
		if err := s.play(ctx, from, "first", "values", "watermark"); err != nil {
			return err
		}
	}
	return nil
}

// changeFunctions write the SQL that changes a JKM's source. A row is its three values, with commas between.
func changeFunctions() template.FuncMap {
	position := 0
	log := func(operation, row string) string {
		position++
		return fmt.Sprintf("insert into app.t_changes values (%s, %d, '%s', current_timestamp);", row, position, operation)
	}
	return template.FuncMap{"log": log, "change": func(operation, row string) string {
		values := strings.Split(row, ", ")
		return map[string]string{
			"I": "insert into app.t values (" + row + "); ",
			"U": fmt.Sprintf(`update app.t set "order" = %s, "Net: €" = %s where id = %s; `, values[1], values[2], values[0]),
			"D": "delete from app.t where id = " + values[0] + "; ",
		}[operation] + log(operation, row)
	}}
}
