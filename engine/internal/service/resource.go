package service

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// resource is a service with all that was found out about its table when the server started.
type resource struct {
	spec       *mapping.Service
	connection string
	pool       *pool
	statements *statements

	columns []*column
	byName  map[string]*column
	key     []*column
	// history means that as_of can choose a version.
	history bool
	// indexed means that the database finds a key without a scan. Only then may there be a batcher.
	indexed bool
	batcher *batcher

	tableRoutes, rowRoutes []route
	// lock is the one that a run takes on the table. Writers queue at turn first, so that they hold no session meanwhile.
	lock string
	turn chan struct{}
}

// column is a published column.
type column struct {
	dialect.Column
	// label starts its member of a JSON object.
	label []byte
}

func (r *resource) rowPath() string {
	if r.spec.Journal != nil {
		return "/" + r.spec.Name + "/{subscriber}"
	}
	path := "/" + r.spec.Name
	for i := range r.key {
		path += "/{" + r.keyParameter(i) + "}"
	}
	return path
}

// keyParameter names a part of the key in a path's template, which cannot hold every name.
func (r *resource) keyParameter(i int) string {
	if name := r.key[i].Name; plainName.MatchString(name) {
		return name
	}
	return fmt.Sprint("key-", i+1)
}

func (r *resource) inKey(c *column) bool { return slices.Contains(r.key, c) }

func (r *resource) allows(write string) bool { return slices.Contains(r.spec.Writes, write) }

// Validate checks what needs no connection: that a service's SKM is there, and has the steps and options that it uses.
func Validate(library *module.Library, spec *mapping.Service) error {
	_, err := bindSKM(library, spec)
	return err
}

func bindSKM(library *module.Library, spec *mapping.Service) (job.Bound, error) {
	skm, err := library.Get(module.Service, spec.SKM.Name)
	if err != nil {
		return job.Bound{}, err
	}
	needed := append([]string{"get", "list"}, spec.Writes...)
	if spec.Journal != nil {
		needed = []string{"changes"}
	} else if len(spec.Writes) > 0 {
		needed = append(needed, "check")
	}
	for _, action := range needed {
		if action != "" && !slices.ContainsFunc(skm.Steps, func(s *module.Step) bool { return slices.Contains(s.Actions, action) }) {
			return job.Bound{}, diag.Invalidf(spec.SKM.Name.Pos, "%s has no step with action=%s", skm.Title(), action).WithHint("add one, or `extends: rest`")
		}
	}
	options, err := skm.Bind(spec.SKM)
	return job.Bound{Module: skm, Values: options}, err
}

func describeAll(ctx context.Context, e *executor.Executor) ([]*resource, error) {
	specs := e.Planner.Project.Services
	if len(specs) == 0 {
		return nil, diag.Invalidf(diag.Pos{}, "the project has no services").WithHint("list them in kmrun.yaml, as in services: {site: dw.site}")
	}
	var errs diag.List
	resources := make([]*resource, len(specs))
	for i, spec := range specs {
		resources[i] = &resource{spec: spec, turn: make(chan struct{}, 1)}
		errs.Add(resources[i].describe(ctx, e))
	}
	return resources, errs.Err()
}

func (r *resource) invalid(format string, args ...any) *diag.Error {
	return diag.Invalidf(r.spec.Pos, "service %s: %s", r.spec.Name, fmt.Sprintf(format, args...))
}

func (r *resource) describe(ctx context.Context, e *executor.Executor) error {
	if feed := r.spec.Journal; feed != nil {
		r.connection = feed.Journal.Store
	} else {
		r.connection = r.spec.Table.Connection
	}
	skm, err := bindSKM(e.Planner.Library, r.spec)
	if err != nil {
		return err
	}
	opened, err := e.Session(ctx, r.connection)
	if err != nil {
		return err
	}
	defer opened.Close()
	d, _ := e.Dialect(r.connection) // it has given a session
	s, binds := opened.(session)
	if !binds {
		return r.invalid("connection %s is %s, to which kmrun cannot send values as bound parameters", r.connection, d.Name()).
			WithHint("load the rows into PostgreSQL or DuckDB, and publish them there")
	}
	r.statements = newStatements(skm, d)
	if r.spec.Journal != nil {
		return r.describeJournal(ctx, e)
	}
	if err := r.describeTable(ctx, e, s, d); err != nil {
		return err
	}
	// A page of no rows proves the SKM's statement and the service's `where`.
	probe := operation{action: "list", limit: "0"}
	if err := r.run(ctx, s, &probe, new(driver.Result)); causeOf(err) == driver.Disconnected || ctx.Err() != nil {
		return err
	} else if err != nil {
		return r.invalid("%v", err)
	}
	return r.allowBatches(s)
}

// publish chooses the service's columns.
func (r *resource) publish(all []dialect.Column) error {
	chosen, err := pick(all, r.spec.Columns)
	if len(r.spec.Columns) == 0 {
		chosen = all
	}
	r.byName = map[string]*column{}
	for _, c := range chosen {
		if r.byName[c.Name] == nil {
			r.byName[c.Name] = &column{Column: c, label: append(appendString(nil, c.Name), ':')}
			r.columns = append(r.columns, r.byName[c.Name])
		}
	}
	r.statements.context.Columns = r.statements.views(r.columns)
	return err
}

func pick(all []dialect.Column, names []mapping.Name) ([]dialect.Column, error) {
	known := make([]string, len(all))
	for i, c := range all {
		known[i] = c.Name
	}
	var picked []dialect.Column
	var errs diag.List
	for _, name := range names {
		switch i, err := dialect.Resolve(name.Text, known); {
		case err != nil:
			errs.Add(diag.Invalidf(name.Pos, "%w", err))
		case i < 0:
			errs.Add(diag.Unknown(name.Pos, "column", name.Text, known))
		default:
			picked = append(picked, all[i])
		}
	}
	return picked, errs.Err()
}

func (r *resource) setRoutes() {
	r.tableRoutes, r.rowRoutes = []route{{http.MethodGet, (*call).list}}, []route{{http.MethodGet, (*call).get}}
	if r.allows("insert") {
		r.tableRoutes = append(r.tableRoutes, route{http.MethodPost, (*call).insert})
	}
	if r.allows("update") {
		r.rowRoutes = append(r.rowRoutes, route{http.MethodPatch, (*call).update})
	}
	if r.allows("delete") {
		r.rowRoutes = append(r.rowRoutes, route{http.MethodDelete, (*call).delete})
	}
}

func listNames(columns []*column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}
