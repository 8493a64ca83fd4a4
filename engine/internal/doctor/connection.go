package doctor

import (
	"context"
	"errors"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// examination puts the questions of km/core/doctor.sql to one connection.
type examination struct {
	*doctor
	subject  string
	database driver.Database
	session  driver.Session
}

// question is what a statement of km/core/doctor.sql is rendered with.
type question struct {
	module.Scope
	// Table has no name where the question is about the work schema.
	Table dialect.TableName
	// Place is where the project names the table.
	Place diag.Pos
}

func (d *doctor) connect(ctx context.Context, connection, subject string) (*examination, error) {
	db, err := d.openToRead(connection)
	if err != nil {
		return nil, err
	}
	session, err := db.Session(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &examination{doctor: d, subject: subject, database: db, session: session}, nil
}

func (e *examination) close() error { return errors.Join(e.session.Close(), e.database.Close()) }

func (e *examination) examine(ctx context.Context, d *demand) {
	e.ask(ctx, question{}, "version")
	if d.workSchema || d.journal {
		e.ask(ctx, question{}, "take_turns")
	}
	if d.watermark {
		e.ask(ctx, question{}, "see_writers")
	}
	if d.workSchema && !e.database.Dialect().Features().Writable {
		e.report(e.subject, "it can only be a source, and the project writes to it", "put targets, staging and stores on another connection")
	} else if d.workSchema {
		workSchema := dialect.TableName{Schema: e.Spec.WorkSchema}
		e.ask(ctx, question{Table: workSchema}, "writable", "create_in_schema", "write_own_tables")
		for _, target := range d.targets {
			e.askAbout(ctx, target, "write_table", "create_in_schema")
		}
	}
	for _, source := range d.sources {
		if source.mayBeMissing {
			e.askAbout(ctx, source.Table, "read_table")
		} else {
			e.askAbout(ctx, source.Table, "read_table", "missing_table")
		}
	}
}

// askAbout looks a table up as a run would, and asks according to whether it exists.
func (e *examination) askAbout(ctx context.Context, table *mapping.Table, ifFound string, ifMissing ...string) {
	switch found, err := e.session.Tables(ctx, []dialect.TableName{table.Name}); {
	case err != nil:
		e.reportError(e.subject, err, "")
	case found[0] == nil:
		e.ask(ctx, question{Table: table.Name, Place: table.Pos}, ifMissing...)
	default:
		e.ask(ctx, question{Table: found[0].Name}, "use_schema", ifFound)
	}
}

func (e *examination) ask(ctx context.Context, q question, statements ...string) {
	module.SetDialect(&q.Scope, e.database.Dialect())
	core := e.Planner.Library.Core(&q.Scope)
	for _, name := range statements {
		_, sql, err := core.Render("doctor", name, &q)
		var rows [][]driver.Value
		if sql != "" {
			rows, err = driver.Fetch(ctx, e.session, sql)
		}
		for _, row := range rows {
			e.report(e.subject, row[0].Text, row[1].Text)
		}
		e.reportError(e.subject, err, "")
	}
}
