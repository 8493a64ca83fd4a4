package load

import (
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/draft"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/internal/driver/file"
)

// Loader plans the LKMs that bring inputs to the staging area.
type Loader struct {
	*draft.Draft
	// loaders counts the LKMs in use, and closing holds their steps for the end of the load.
	loaders int
	closing step.List
	// streamer is the LKM that leads straight into the target, if one does, and stream has its steps.
	streamer *draft.Binding
	stream   step.List
}

// New gives the part of a draft that loads its inputs.
func New(p *draft.Draft) *Loader { return &Loader{Draft: p} }

// FinishLoad follows the loading of the flow's inputs. It loads the tables that the rules look in, and ends the LKMs.
func (p *Loader) FinishLoad() {
	for _, rule := range p.Rules {
		if rule.Parent != nil {
			p.LoadInput(rule.Parent)
		}
	}
	p.Plan.Load = append(p.Plan.Load, p.closing...)
}

// Streams reports whether the main source's LKM leads straight into the target.
func (p *Loader) Streams() bool { return p.streamer != nil }

// LoadOrStream plans the main source, whose rows may go straight into the target.
func (p *Loader) LoadOrStream(in *flow.Input) {
	if p.streamer == nil {
		p.LoadInput(in)
		return
	}
	p.streamer.Around()
	p.stream = p.streamer.Steps(module.Apply)
}

// LoadInput plans one input.
func (p *Loader) LoadInput(in *flow.Input) {
	for _, member := range in.Members {
		p.LoadInput(member)
	}
	switch {
	case in.Reused != nil:
		for _, inner := range in.Reused.Inputs {
			p.LoadInput(inner)
		}
		p.loaders++
		p.Staged[in] = p.WorkName(in.At, fmt.Sprint("s", p.loaders, "_flow"))
		p.Plan.Load = slices.Concat(p.Plan.Load, p.Setup(in.Reused), p.GuardMisfits(in.Reused), p.GuardLookups(in.Reused),
			p.StoreQuery(in.At, p.Staged[in], in.Reused.Reusable(p.Staged), nil).Named("reuse "+in.Reused.Mapping.Name))
	case in.Loaded():
		p.RunLoader(in, "")
	}
}

// RunLoader plans an input's LKM. Filter is a further condition at its source.
func (p *Loader) RunLoader(in *flow.Input, filter string) {
	p.loaders++
	lkm := p.bindLoader(in, filter, false)
	if lkm == nil {
		return
	}
	lkm.Around()
	p.Staged[in] = p.readArrived(in, p.WorkName(in.At, lkm.Prefix+"rows"))
	p.Plan.Load = append(p.Plan.Load, lkm.Steps(module.Apply)...)
	p.closing = append(p.closing, lkm.Steps(module.Publish)...)
}

// bindLoader sets up an input's LKM. With streamed, its pipe leads into the target. It returns nil if the LKM cannot do
// that, or after reporting a mistake.
func (p *Loader) bindLoader(in *flow.Input, filter string, streamed bool) *draft.Binding {
	km, err := p.Planner.Loader(in.Spec)
	p.Errs.Add(err)
	if err != nil {
		return nil
	}
	at, prefix := p.Dialects[in.At], fmt.Sprint("s", p.loaders, "_")
	fields, into := in.Sent(), p.WorkTable(in.At, prefix+"rows")
	columns, diverted := arriving(fields)
	request := file.Request{Columns: columns, Faults: true, MaxFault: p.Dialects[in.At].Features().MaxText}
	if streamed {
		fields = nil
		for _, c := range p.Flow.Columns {
			fields = append(fields, c.Field)
		}
		request, into, columns = file.Request{Columns: flow.Plain(fields)}, p.Target, p.Flow.Plain()
	} else if in.Spec.File != nil {
		columns = slices.Concat(columns, flow.FaultColumns)
	}
	for _, field := range fields {
		if field.Proposed {
			request.Proposed = append(request.Proposed, field.Name)
		}
	}
	c := &loadContext{Scope: p.NewScope(in.At, prefix, p.Tally), Work: into.Quote(at), Origin: p.originView(in), Staging: p.address(in.At), input: in, filter: filter}
	c.Options, c.Columns = km.Values, module.Columns(at, columns)
	if in.Spec.File != nil {
		c.Source = at.Literal(in.Spec.File.Path)
	} else {
		p.Dialects[in.Spec.Connection] = in.Dialect()
		c.Source = in.Extract(fields, filter)
	}
	lkm := p.Bind(km, &c.Scope, c, in.At, prefix)
	lkm.SourceConn = in.Spec.Connection
	lkm.Pipe = func(from *module.Step, stmt step.Statement) (step.List, bool) {
		stmt.Pipe = &step.Pipe{Connection: in.At, Table: into, Columns: columns, Diverted: diverted}
		if in.Spec.File != nil && from.On == "source" {
			if p.Traits().Exhausted && in == p.Flow.Inputs[0] {
				stmt.Pipe, stmt.SQL = nil, " "
				if from.Write != "" { // later steps expect the file
					return step.List{stmt}, true
				}
				return nil, true
			}
			stmt.Pipe.Files, stmt.Pipe.Request = &in.Files, request
		}
		return p.ShortCut(stmt), from.Pipe == "rows"
	}
	header := lkm.Header()
	if streamed && !header.Flag("streams", false) {
		return nil
	}
	p.Errs.Add(job.Refusal(header, in.Spec.Pos, km))
	return lkm
}

// CanStream reports whether the source's LKM can send its rows straight into the target.
func (p *Loader) CanStream(header *module.Header) bool {
	f, source := p.Flow, p.Flow.Inputs[0]
	travelsAsItIs := source.Loaded() && len(source.Sent()) >= len(source.Used()) && f.Verbatim()
	isNarrowed := source.Watermark != nil || source.Spec.File != nil && source.Filter() != ""
	if !travelsAsItIs || isNarrowed || p.Traits().Exhausted || !p.NeedsNoFlow(header) {
		return false
	}
	p.streamer = p.bindLoader(source, "", true)
	return p.streamer != nil
}

// PipeToTarget completes a step of the IKM that sends the flow to a destination. If the source's LKM streams, the rows
// come from there.
func (p *Loader) PipeToTarget(stmt step.Statement, destination *step.Pipe) (steps step.List) {
	stmt.Pipe = destination
	if !p.Streams() {
		return p.ShortCut(stmt)
	}
	for reading := range p.stream.Statements() {
		if reading.Pipe != nil {
			pipe := *destination
			pipe.Files, pipe.Request = reading.Pipe.Files, reading.Pipe.Request
			reading.Pipe, reading.Counter = &pipe, stmt.Counter
			steps = append(steps, reading)
		}
	}
	return steps
}
