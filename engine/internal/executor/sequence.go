package executor

import (
	"context"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
)

// sequenceOperands are what the step find of km/core/sequences.sql sees.
type sequenceOperands struct {
	module.Scope
	Sequence, Target dialect.TableName
	Quoted, Column   string
}

// unquoted leaves out of a default what a catalog may spell in its own way.
var unquoted = strings.NewReplacer(`"`, "", " ", "", "\n", "")

func (w *workspace) Sequence(ctx context.Context, connection string, name, table dialect.TableName, column string) (*job.Sequence, error) {
	d, err := w.Dialect(connection)
	if err != nil {
		return nil, err
	}
	with := &sequenceOperands{Scope: module.NewScope(d, d.Ident), Sequence: name, Target: table, Quoted: table.Quote(d), Column: column}
	stmt, sql, err := w.executor.Planner.Library.Core(&with.Scope).Render("sequences", "find", with)
	if err != nil {
		return nil, err
	}
	rows, err := w.Ask(ctx, step.FromCore(stmt, connection, sql))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	row := rows[0]
	return &job.Sequence{
		Name:      dialect.TableName{Schema: d.Fold(row["owner"]), Name: d.Fold(row["name"])},
		IsDefault: strings.EqualFold(unquoted.Replace(row["stored"]), unquoted.Replace(row["wanted"])),
	}, nil
}

// Sequence takes every sequence to exist, since no model lists them.
func (modelCatalog) Sequence(_ context.Context, _ string, name, _ dialect.TableName, _ string) (*job.Sequence, error) {
	return &job.Sequence{Name: name}, nil
}
