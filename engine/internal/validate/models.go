package validate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/project"
	"github.com/kmrun/kmrun/engine/internal/trial"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// modelledFindings plans mappings with embedded DuckDB in the place of each connection.
func modelledFindings(ctx context.Context, p *project.Project, opts project.Request) (map[string]finding, error) {
	dialects := p.Dialects()
	standIn, err := newStandIn(p)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kmrun-models-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := replaceMissingFiles(standIn, dir); err != nil {
		return nil, err
	}
	for _, model := range standIn.Spec.Models {
		if model.Table != nil && len(model.Columns) > 0 && len(standIn.Spec.Writers(model.Table)) == 0 {
			createModelled(ctx, standIn.Executor, model, dialects[model.Table.Connection])
		}
	}
	findings := planAll(ctx, standIn, opts, standIn.Executor)
	for name, found := range findings {
		if found.described {
			found.err = nil
		}
		found.certain = func(err error) bool {
			return isMistake(err) && (misspelt(err) || runsAsWritten(found.job.Mapping, err, dialects))
		}
		findings[name] = found
	}
	return findings, findSecondCommits(ctx, p, opts, dialects, findings)
}

// newStandIn is the project with empty databases in memory.
func newStandIn(p *project.Project) (*project.Project, error) {
	spec, err := mapping.Load(p.Spec.Dir, p.Options)
	if err != nil {
		return nil, err
	}
	library := module.LibraryOf(spec.KMFolders()).Add(trial.KMs())
	spec = project.NewPlanner(spec, library).Project
	isolation := mapping.Isolation{Dir: spec.Dir, URLs: map[string]string{}, Copies: map[*mapping.Mapping]*mapping.Mapping{}, Journals: spec.Journals}
	for _, connection := range spec.Connections() {
		isolation.URLs[connection] = trial.InMemory
	}
	for _, m := range spec.Mappings {
		if m.Target != nil {
			isolation.Copies[m] = m
		}
	}
	for _, j := range spec.Journals {
		j.JKM = trial.GivenChanges(time.Time{})
	}
	isolated := spec.Isolate(isolation)
	isolated.Models = spec.Models
	return project.Scratch(isolated, library, duckdb.OpenSealed), nil
}

// replaceMissingFiles gives each source that has a model and no file a header to read, in a folder of its own.
func replaceMissingFiles(p *project.Project, dir string) error {
	var errs diag.List
	files := 0
	for _, m := range p.Spec.Mappings {
		m.Walk(func(s *mapping.Source) bool {
			if s.File == nil || s.Model == nil || len(s.Model.Columns) == 0 {
				return true
			}
			if found, _ := file.Match(p.Spec.Dir, s.File.Path); len(found) > 0 { // a missing one is an error
				return true
			}
			var header []string
			for _, c := range s.Model.Columns {
				header = append(header, `"`+strings.ReplaceAll(c.Name.Text, `"`, `""`)+`"`)
			}
			files++
			s.File.Move(filepath.Join(dir, fmt.Sprint(files, ".csv")))
			s.File.Format = file.Format{Header: new(true), Delimiter: ",", FileColumn: s.File.Format.FileColumn, LineColumn: s.File.Format.LineColumn}
			errs.Add(os.WriteFile(s.File.Path, []byte(strings.Join(header, ",")+"\n"), 0o600))
			return true
		})
	}
	return errs.Err()
}

// createModelled makes a model's table if it can. Its readers stay unchecked if not.
func createModelled(ctx context.Context, e *executor.Executor, model *mapping.Model, own dialect.Dialect) {
	d := dialect.DuckDB
	if own == nil {
		own = dialect.Postgres
	}
	table, err := model.Catalog(own)
	if err != nil {
		return
	}
	var parts, key []string
	for _, c := range table.Columns {
		carried, _, _ := d.Carry(c.Type) // a type with no home is spelled as text
		parts = append(parts, d.Ident(c.Name)+" "+d.TypeName(carried))
	}
	for _, name := range model.PrimaryKey {
		key = append(key, d.Ident(name.Text))
	}
	if key != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	script := "CREATE TABLE " + table.Name.Quote(d) + " (" + strings.Join(parts, ", ") + ")"
	if table.Name.Schema != "" {
		script = "CREATE SCHEMA IF NOT EXISTS " + d.Ident(table.Name.Schema) + "; " + script
	}
	if s, err := e.Session(ctx, model.Table.Connection); err == nil {
		_, _ = s.Exec(ctx, script)
		_ = s.Close()
	}
}

// misspelt reports an unknown column that is no word of another database, such as sysdate: it is qualified, it
// stands for itself with no expression, or it is close to a real one.
func misspelt(err error) bool {
	unknown, ok := errors.AsType[*diag.UnknownName](err)
	return ok && (strings.HasPrefix(unknown.What, "column of ") || unknown.What == "source column" || unknown.What == "column" && unknown.Near)
}

// runsAsWritten reports whether the SQL that an error is about is written for the stand-in's own kind of database.
func runsAsWritten(m *mapping.Mapping, err error, dialects map[string]dialect.Dialect) bool {
	known, _ := errors.AsType[*diag.Error](err)
	connections := []string{mapping.DefaultConnection, m.Source.Connection, m.Staging.Text}
	if m.Target.Table != nil {
		connections = []string{m.Target.Table.Connection, m.Staging.Text}
	}
	m.Walk(func(s *mapping.Source) bool {
		if known.Pos == s.Where.Pos || known.Pos == s.Query.Pos || s.Query.Pos.Col == 0 && known.Pos.File == s.Query.Pos.File {
			connections = append(connections, s.Connection)
		}
		return true
	})
	return !slices.ContainsFunc(connections, func(connection string) bool { return connection != "" && dialects[connection] != dialect.DuckDB })
}
