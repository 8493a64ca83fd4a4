package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// parentChanges reads the rows that the mapping which writes the input has logged.
type parentChanges struct {
	writer  string
	locator []*flow.Field
	log     store.Log
}

func (d *Source) parentChanges(ctx context.Context, catalog job.Catalog, m *mirror) (changeFinder, error) {
	in := m.in
	parent := d.ParentOf(in.Spec.Table)
	locator := locatorOf(parent, in.Spec)
	reader, canRead := catalog.(job.StateReader)
	if len(locator) == 0 || in.Loaded() || !canRead {
		return comparison{}, nil
	}
	p := &parentChanges{writer: parent.Mapping.Name}
	for _, name := range locator {
		field, err := in.Field(mapping.Name{Text: name})
		if err != nil {
			return comparison{}, nil
		}
		p.locator = append(p.locator, field)
	}
	m.locator = flow.Plain(p.locator)
	state, err := reader.StateOf(ctx, in.Spec.Connection, in.Table.Name, p.writer)
	if state != nil {
		p.log = state.Logs[logName(locator)]
	}
	return p, err
}

func (c *parentChanges) way() string { return "come from mapping " + c.writer }

func (c *parentChanges) remember(_ *store.Following, own *store.Mirror) {
	own.Log, own.Run = c.log.ID, c.log.To
}

func (c *parentChanges) load(p followReader, m *mirror) {
	at := p.StagingDialect()
	switch {
	case m.fresh || c.log.ID == "" || c.log.ID != m.Log || m.Run < c.log.From || m.Run > c.log.To:
		p.compareAll(m)
		return
	case m.Run == c.log.To:
		return
	}
	number := slices.Index(p.following.mirrors, m) + 1
	logged := p.WorkName(p.Staging, fmt.Sprint("logged", number))
	log := c.log.Table.Quote(at)
	p.Plan.Load = append(p.Plan.Load, p.StoreQuery(p.Staging, logged, p.OnStaging().Logged(log, m.Run, module.Columns(at, m.locator)), nil).Named("logged "+m.in.Spec.As)...)

	reaches := &step.Probe{}
	overtaken := &driver.Error{Cause: driver.Conflict, Message: "mapping " + c.writer + " has run again, and dropped the changes that this one was about to read"}
	p.Plan.Load = slices.Concat(p.Plan.Load, p.OnStaging().LogReaches(log, m.Run+1).Into(reaches), step.FailIf(step.Not{Condition: reaches}, overtaken))
	view := p.mirrorView(m)
	view.Within = located(at, "m", logged, c.locator)
	view.Rows = "(SELECT * FROM " + m.in.Rows(p.Staged) + " p WHERE " + located(at, "p", logged, c.locator) + ")"
	view.Keys = view.Rows
	p.compare(m, view)
}

// located is the condition for the rows that a relation of logged values locates.
func located(d dialect.Dialect, alias, logged string, locator []*flow.Field) string {
	var equal, unknown []string
	for _, field := range locator {
		name := d.Ident(field.Name)
		equal = append(equal, "c."+name+" = "+alias+"."+name)
		if field.Input.Watermark == field && !field.NotNull { // a key is never NULL, but a watermark may be
			unknown = append(unknown, " OR "+alias+"."+name+" IS NULL")
		}
	}
	return "(EXISTS (SELECT 1 FROM " + logged + " c WHERE " + strings.Join(equal, " AND ") + ")" + strings.Join(unknown, "") + ")"
}
