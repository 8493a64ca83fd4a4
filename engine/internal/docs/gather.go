package docs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/project"
)

// patience is how long a connection may take to answer before the page does without it.
const patience = 15 * time.Second

// Options are as in engine.DocsOptions.
type Options struct {
	Offline  bool
	Dialects map[string]string
	Now      time.Time
}

// Write writes a project's page, and returns what it lacks for want of a connection.
func Write(ctx context.Context, p *project.Project, w io.Writer, opts Options) (lacks []string, err error) {
	s := &pageFacts{Project: p, findings: map[*mapping.Mapping]*Findings{}, down: map[string]bool{}, offline: opts.Offline, run: project.NewRun(project.Request{Now: opts.Now})}
	for _, m := range p.Spec.Mappings {
		if m.Target == nil {
			continue
		}
		job, err := p.Planner.Job(m)
		if err != nil {
			return nil, p.Mask(err)
		}
		s.jobs, s.findings[m] = append(s.jobs, job), &Findings{Job: job}
	}
	reader := p.Reader()
	defer reader.Close()
	if opts.Offline {
		s.lack("This page was made offline, from the project's files and models. It has no runs.")
	} else {
		s.planOnline(ctx, reader)
	}
	unconnected, previewer, err := p.Offline(opts.Dialects)
	if err != nil {
		return nil, p.Mask(err)
	}
	defer previewer.Executor.Close()
	s.planOffline(ctx, previewer)
	s.readRuns(ctx, reader)
	parse, closeParser, err := syntaxTrees(ctx, p.Spec.Dir)
	if err != nil {
		return nil, p.Mask(err)
	}
	defer closeParser()
	find, closeSessions := s.tableFinder(ctx, reader)
	defer closeSessions()
	page := Build(s.Spec, s.findings, Catalog{Parse: parse, Table: find})
	if ctx.Err() != nil {
		return nil, fmt.Errorf("interrupted: %w", context.Cause(ctx))
	}
	page.Made, page.Lacks = s.run.Now.UTC(), s.lacks
	// Only the offline project knows the password of a URL in which another variable is not set.
	return s.lacks, page.Write(w, func(text string) string { return unconnected.Spec.Mask(p.Spec.Mask(text)) })
}

// pageFacts gathers what the page says beyond the project's files.
type pageFacts struct {
	*project.Project
	offline  bool
	run      *executor.Run
	jobs     []*job.Job
	findings map[*mapping.Mapping]*Findings
	// down has an entry for each connection that was tried.
	down  map[string]bool
	lacks []string
}

func (s *pageFacts) lack(format string, args ...any) {
	s.lacks = append(s.lacks, s.Spec.Mask(fmt.Sprintf(format, args...)))
}

// reaches tries each connection of a mapping once for all mappings, so that one that is down costs one wait.
func (s *pageFacts) reaches(ctx context.Context, reader *executor.Executor, m *mapping.Mapping) bool {
	tables, connections := m.Reads()
	for _, table := range append(tables, m.Target.Table) {
		if table != nil {
			connections = append(connections, table.Connection)
		}
	}
	for _, feed := range m.Feeds() {
		connections = append(connections, feed.Journal.Connection, feed.Journal.Store)
	}
	if m.Staging.Text != "" || len(connections) == 0 {
		connections = append(connections, cmp.Or(m.Staging.Text, mapping.DefaultConnection))
	}
	for _, name := range connections {
		if _, tried := s.down[name]; tried {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, patience)
		session, err := reader.Session(limited, name)
		s.down[name] = err != nil
		if err != nil {
			s.lack("Connection %s could not be used: %s", name, strings.Replace(err.Error(), "connection "+name+": ", "", 1))
		} else {
			_ = session.Close() // it has done nothing
		}
		cancel()
	}
	return !slices.ContainsFunc(connections, func(name string) bool { return s.down[name] })
}

func (s *pageFacts) planOnline(ctx context.Context, reader *executor.Executor) {
	reachable := slices.DeleteFunc(slices.Clone(s.jobs), func(job *job.Job) bool { return !s.reaches(ctx, reader, job.Mapping) })
	s.plan(ctx, &executor.Previewer{Executor: reader}, reachable)
	// A run also skips a mapping that reads a failed one through a view of the database.
	s.Project = s.Arranged(project.Request{}, func(connection string, functions bool) (mapping.Layout, error) {
		if s.down[connection] {
			return mapping.Layout{}, errors.New("it is out of reach")
		}
		return reader.Layout(ctx, connection, functions)
	})
}

// planOffline makes up for the plans that are missing, as far as models allow.
func (s *pageFacts) planOffline(ctx context.Context, previewer *executor.Previewer) {
	planned := func(job *job.Job) bool { return s.findings[job.Mapping].Description != nil }
	if len(slices.DeleteFunc(slices.Clone(s.jobs), planned)) == 0 {
		return
	}
	s.plan(ctx, previewer, s.jobs)
	if missing := slices.DeleteFunc(slices.Clone(s.jobs), planned); len(missing) > 0 {
		s.lack("The SQL and some types are missing for %d of %d mappings, such as %s. The page of each says why.", len(missing), len(s.jobs), missing[0].Mapping.Name)
	}
}

// plan fills in the findings of those jobs that have no plan yet.
func (s *pageFacts) plan(ctx context.Context, previewer *executor.Previewer, jobs []*job.Job) {
	previewer.Run = s.run
	project.PreviewAll(ctx, previewer, jobs, func(i int, preview executor.Preview, err error) {
		m := jobs[i].Mapping
		if found := s.findings[m]; found.Description == nil {
			s.note(found, preview, cmp.Or(s.Spec.Validate(m), err))
		}
	})
}

func (s *pageFacts) note(found *Findings, preview executor.Preview, err error) {
	switch {
	case err != nil:
		found.Unplanned = cmp.Or(found.Unplanned, "It could not be planned: "+err.Error())
		return
	case preview.Description == nil:
		found.Unplanned = "There is no new file to plan it with."
	case found.Unplanned != "":
		found.Unplanned += "\nThe SQL below was planned from the models instead."
	}
	found.Description = preview.Description
	for _, stmt := range preview.Statements {
		found.Statements = append(found.Statements, Statement{Phase: stmt.Phase, Step: stmt.Name, Place: stmt.Pos.AtLine(), Connection: stmt.Connection, Only: stmt.Only, SQL: s.Spec.Mask(stmt.SQL)})
	}
}
