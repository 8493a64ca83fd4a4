package service

import (
	"slices"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/check"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// maxShapes bounds the rendered operations that a service keeps.
const maxShapes = 500

// serviceContext is what an SKM's templates see.
type serviceContext struct {
	module.Scope
	// Table holds the rows, or a journal's changes.
	Table string
	// Slice is the service's `where`, and Live the condition for the rows t that are neither old versions nor deleted.
	Slice, Live        string
	ValidFrom, ValidTo module.Column
	Rules              []check.RowRule

	// The rest is the request's. KeyValues are empty in an insert that leaves the key to the database.
	KeyValues, After, Given []assignmentView
	Filters                 []filterView
	AsOf, Limit, Head, Skip *parameter
}

type assignmentView struct {
	Column module.Column
	Value  *parameter
}

type filterView struct {
	Column module.Column
	// Operator is eq or ne, with any number of values; lt, le, gt or ge, with one; or null or not_null.
	Operator string
	Values   []*parameter
}

// parameter is one of a request's values. A template can only print its placeholder.
type parameter struct {
	in *statements
	// slot is its place among the request's args.
	slot int
	of   dialect.Type
}

func (p *parameter) String() string {
	n := slices.Index(p.in.slots, p.slot)
	if n < 0 {
		n, p.in.slots = len(p.in.slots), append(p.in.slots, p.slot)
	}
	return p.in.binder.Parameter(n+1, p.of)
}

// statements renders a service's SKM, once for each shape of operation.
type statements struct {
	dialect dialect.Dialect

	mu       sync.Mutex
	byShape  map[string]step.List
	renderer *module.Renderer
	context  serviceContext
	// binder and slots belong to the step that is being rendered.
	binder driver.Binder
	slots  []int
}

func newStatements(skm job.Bound, d dialect.Dialect) *statements {
	s := &statements{dialect: d, byShape: map[string]step.List{}}
	s.context = serviceContext{Scope: module.NewScope(d, d.Ident), Slice: "1 = 1", Live: "1 = 1"}
	s.context.Options, s.context.Now = skm.Values, flow.DatabaseClock
	s.renderer = skm.Renderer(&s.context.Scope, &s.context)
	return s
}

func (s *statements) view(c *column) module.Column {
	return module.Columns(s.dialect, []dialect.Column{c.Column})[0]
}

func (s *statements) views(columns []*column) []module.Column {
	views := make([]module.Column, len(columns))
	for i, c := range columns {
		views[i] = s.view(c)
	}
	return views
}

func (s *statements) of(shape string, op *operation, binder driver.Binder) (step.List, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.byShape[shape]; ok {
		return known, nil
	}
	s.binder = binder
	rendered, err := s.render(op)
	if err != nil {
		return nil, err
	}
	if len(s.byShape) >= maxShapes {
		clear(s.byShape)
	}
	s.byShape[shape] = rendered
	return rendered, nil
}

func (s *statements) render(op *operation) (step.List, error) {
	s.show(op)
	var rendered step.List
	skm := s.renderer.Module
	for _, from := range skm.Steps {
		if !slices.Contains(from.Actions, op.action) || !skm.Chosen(from, s.dialect.Name()) || !s.renderer.Enabled(from) {
			continue
		}
		s.slots = nil
		sql, err := s.renderer.Render(from)
		if err != nil {
			return nil, err
		}
		if sql != "" {
			stmt := step.FromKM(from, "", sql)
			stmt.Parameters = s.slots
			rendered = append(rendered, stmt)
		}
	}
	return rendered, nil
}

// show puts an operation's parameters into the templates' context, in the order of its args.
func (s *statements) show(op *operation) {
	c, slot := &s.context, -1
	next := func(t dialect.Type) *parameter {
		slot++
		return &parameter{s, slot, t}
	}
	assigned := func(assignments []assignment) (views []assignmentView) {
		for _, a := range assignments {
			views = append(views, assignmentView{s.view(a.column), next(a.column.Type)})
		}
		return views
	}
	optional := func(value string, t dialect.Type) *parameter {
		if value == "" {
			return nil
		}
		return next(t)
	}
	c.KeyValues, c.After, c.Given, c.Filters = assigned(op.key), assigned(op.after), assigned(op.given), nil
	for _, f := range op.filters {
		view := filterView{Column: s.view(f.column), Operator: f.operator}
		for range f.values {
			view.Values = append(view.Values, next(f.column.Type))
		}
		c.Filters = append(c.Filters, view)
	}
	c.AsOf, c.Limit, c.Head = optional(op.asOf, flow.InstantType), optional(op.limit, flow.BigintType), optional(op.head, flow.BigintType)
	c.Skip = optional(op.skip, flow.BigintType)
	if op.table != "" {
		c.Table = op.table
	}
}
