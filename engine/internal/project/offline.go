package project

import (
	"context"
	"errors"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Offline gives a copy of the project that needs no environment, and a previewer for that copy's jobs.
func (p *Project) Offline(dialects map[string]string) (*Project, *executor.Previewer, error) {
	spec, err := p.Spec.Offline(dialects)
	if err != nil {
		return nil, nil, err
	}
	offline := &Project{Spec: spec, Planner: &job.Planner{Project: spec, Library: p.Planner.Library}}
	reader := offline.Reader()
	open := reader.Open
	reader.Open = func(url string) (driver.Database, error) {
		scheme, _, found := strings.Cut(url, ":")
		if !found {
			return nil, flow.NeedsConnection(diag.Pos{}, "its kind of database is not known").
				WithHint("set the variable that holds its URL, or name the kind, as in --dialect NAME=oracle")
		}
		// Opening connects to nothing, but the real URL may be incomplete.
		db, err := open(scheme + "://kmrun@offline.invalid/kmrun")
		if err != nil {
			return nil, err
		}
		return unconnected{db.Dialect()}, db.Close()
	}
	previewer := &executor.Previewer{Executor: reader, Offline: true, SpelledFor: map[string]dialect.Dialect{}}
	asWritten, _ := p.Spec.Offline(nil) // only a scheme can be wrong
	for connection, scheme := range dialects {
		url, _ := asWritten.URL(connection) // an unknown kind has no dialect
		if db, err := reader.Open(url); err == nil && db.Dialect().Name() != scheme {
			previewer.SpelledFor[connection] = db.Dialect()
		}
	}
	return offline, previewer, nil
}

// Dialects has those of the connections whose URLs tell, with or without the variables in them.
func (p *Project) Dialects() map[string]dialect.Dialect {
	_, previewer, _ := p.Offline(nil) // only a scheme that it is given can be wrong
	defer previewer.Executor.Close()
	known := map[string]dialect.Dialect{}
	for _, connection := range p.Spec.Connections() {
		if d, err := previewer.Executor.Dialect(connection); err == nil {
			known[connection] = d
		}
	}
	return known
}

// unconnected is a database of which only the dialect is known.
type unconnected struct{ speaks dialect.Dialect }

func (u unconnected) Dialect() dialect.Dialect { return u.speaks }
func (unconnected) Close() error               { return nil }

func (unconnected) Session(context.Context) (driver.Session, error) {
	return nil, errors.New("an offline plan opens no session")
}
