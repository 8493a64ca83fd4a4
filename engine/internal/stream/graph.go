package stream

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/journal"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
)

// link makes the units of some jobs, which are in dependency order.
func (s *Stream) link(jobs []*job.Job) error {
	followed, needed := s.choose(jobs)
	followers := s.Executor.Planner.Followers(s.project)
	unitOf := map[*mapping.Mapping]*unit{}
	for _, job := range jobs {
		m := job.Mapping
		if !followed[m] && !needed[m] {
			continue
		}
		if journals := m.Journals(); len(journals) > 1 {
			return diag.Invalidf(m.Pos, "mapping %s reads the journals %s and %s, and a stream can give a mapping only one", m.Name, journals[0].Name, journals[1].Name).
				WithHint("load one of them into a table with a mapping of its own, and read that table here")
		}
		_, targetConn, err := job.Connections(s.Executor.Dialect)
		if err != nil {
			return err
		}
		var u *unit
		if group := s.project.Group(m); group != nil {
			u = unitOf[group[0]]
		}
		if u == nil {
			u = s.newUnit(m.Name, targetConn, m.Streaming.Freshness, m.Streaming.Priority)
		}
		s.join(u, job)
		unitOf[m], u.once = u, !followed[m]
		u.periodic = u.source == nil && !u.once && (!s.hasParent(m, followed) || s.polls(m, targetConn, followed))
		u.combines, u.feeds = u.combines || followers.Combines(m), u.feeds || followers.Feeds(m)
		for _, parent := range s.project.Parents(m) {
			if unitOf[parent] != nil {
				s.depend(u, unitOf[parent])
			}
		}
	}
	for _, job := range jobs {
		if u := unitOf[job.Mapping]; u != nil && !u.once {
			s.linkViews(u, job.Mapping.Streaming)
		}
	}
	s.linkSources()
	return nil
}

// choose gives the mappings that the stream keeps up to date, and those that they need, directly or not.
func (s *Stream) choose(jobs []*job.Job) (followed, needed map[*mapping.Mapping]bool) {
	followed, needed = map[*mapping.Mapping]bool{}, map[*mapping.Mapping]bool{}
	for _, job := range jobs {
		followed[job.Mapping] = s.follows(job, s.hasParent(job.Mapping, followed))
	}
	for _, job := range slices.Backward(jobs) {
		for _, parent := range s.project.Parents(job.Mapping) {
			needed[parent] = needed[parent] || followed[job.Mapping] || needed[job.Mapping]
		}
	}
	return followed, needed
}

func (s *Stream) hasParent(m *mapping.Mapping, among map[*mapping.Mapping]bool) bool {
	return slices.ContainsFunc(s.project.Parents(m), func(parent *mapping.Mapping) bool { return among[parent] })
}

// polls reports whether a mapping has a time to keep for a source that no unit writes, whatever it looks up.
func (s *Stream) polls(m *mapping.Mapping, targetConn string, followed map[*mapping.Mapping]bool) bool {
	if freshness := m.Streaming.Freshness; !freshness.Given() || freshness.Idle {
		return false
	}
	if table := m.Source.Table; table != nil {
		return !slices.ContainsFunc(s.project.Writers(table), func(writer *mapping.Mapping) bool { return followed[writer] })
	}
	return m.Source.File != nil || m.Source.Connection != "" && m.Source.Connection != targetConn
}

// linkSources makes the journals that one unit needs go to the same instance: the one that has the first of them.
func (s *Stream) linkSources() {
	linked := map[*source]bool{}
	for _, u := range s.units {
		needed := map[*source]bool{}
		for _, other := range append(slices.Clone(u.ancestors), u) {
			needed[other.source] = true
		}
		delete(needed, nil)
		if len(needed) > 1 {
			maps.Copy(linked, needed)
		}
	}
	var leader *source
	for _, src := range s.sources {
		if linked[src] {
			src.leader, leader = leader, cmp.Or(leader, src)
		}
	}
}

// follows reports whether the stream keeps a mapping up to date.
func (s *Stream) follows(job *job.Job, downstream bool) bool {
	m := job.Mapping
	if len(m.Feeds()) > 0 || m.Streaming.Freshness.Given() {
		return true
	}
	if downstream && !job.Rerunnable() {
		s.Logger.Warn("the stream leaves this mapping to kmrun run, since each run appends all its rows again; give it a freshness to stream it anyway",
			"mapping", m.Name)
		return false
	}
	return downstream
}

func (s *Stream) newUnit(name, connection string, freshness mapping.Freshness, priority int) *unit {
	w := s.warehouses[connection]
	if w == nil {
		w = &warehouse{name: connection, Regulation: s.project.Regulation(connection)}
		s.warehouses[connection] = w
	}
	u := &unit{name: name, warehouse: w, within: w.allows(freshness), priority: priority, pace: pace{limit: smallBatch}}
	s.units = append(s.units, u)
	return u
}

// join adds a mapping to a unit, which is as urgent as the most urgent of its members.
func (s *Stream) join(u *unit, job *job.Job) {
	m := &member{name: job.Mapping.Name, job: job}
	u.members = append(u.members, m)
	u.within, u.priority = min(u.within, u.warehouse.allows(job.Mapping.Streaming.Freshness)), max(u.priority, job.Mapping.Streaming.Priority)
	feeds := job.Mapping.Feeds()
	if len(feeds) == 0 {
		return
	}
	u.recycling = u.recycling || job.Recycles() // an earlier stream may have left rows waiting
	if u.source == nil {
		u.source = s.sourceOf(feeds[0].Journal)
		u.source.units = append(u.source.units, u)
	}
	for _, feed := range feeds {
		m.tables = append(m.tables, u.source.tables[journal.Key(feed.Table)])
	}
	u.followsTables = u.followsTables || job.FollowsTargets()
}

func (s *Stream) sourceOf(spec *mapping.Journal) *source {
	for _, known := range s.sources {
		if known.spec == spec {
			return known
		}
	}
	src := &source{Stream: s, spec: spec, tables: map[string]*table{}, state: Starting, retained: -1,
		requests: make(chan copyRequest), trimmed: make(chan struct{}, 1), log: s.Logger.With("journal", spec.Name)}
	for i := range spec.Tables {
		t := &table{spec: &spec.Tables[i], key: journal.Key(&spec.Tables[i])}
		src.tables[t.key] = t
	}
	s.sources = append(s.sources, src)
	return src
}

func (s *Stream) depend(u, parent *unit) {
	if parent == u || slices.Contains(parent.dependants, u) {
		return
	}
	parent.dependants = append(parent.dependants, u)
	needed := slices.Concat(u.ancestors, []*unit{parent})
	if !parent.once {
		needed = append(needed, parent.ancestors...)
	}
	u.ancestors = slices.DeleteFunc(slices.Clone(s.units), func(other *unit) bool { return !slices.Contains(needed, other) })
}

// linkViews gives each materialized view one unit, however many mappings name it.
func (s *Stream) linkViews(parent *unit, streaming mapping.Streaming) {
	for _, refresh := range streaming.Refresh {
		view := refresh.View
		at := slices.IndexFunc(s.units, func(u *unit) bool {
			return u.view != nil && u.view.Connection == view.Connection && strings.EqualFold(u.name, view.Name.String())
		})
		if at < 0 {
			u := s.newUnit(view.Name.String(), view.Connection, refresh.Freshness, streaming.Priority)
			at, u.view, u.members = len(s.units)-1, view, []*member{{name: u.name}}
		}
		u := s.units[at]
		u.within, u.priority = min(u.within, u.warehouse.allows(refresh.Freshness)), max(u.priority, streaming.Priority)
		s.depend(u, parent)
	}
}

// work is what the executor runs for a unit of mappings.
func (s *Stream) work(u *unit) []executor.Work {
	work := make([]executor.Work, len(u.members))
	for i, m := range u.members {
		work[i] = executor.Work{Job: m.job, Observer: observer{s, m.name}}
	}
	return work
}

// observer logs why a mapping waits.
type observer struct {
	stream  *Stream
	mapping string
}

func (o observer) Waiting(why string) {
	o.stream.Logger.Info("waiting", "mapping", o.mapping, "why", o.stream.mask(why))
}

func (observer) Stepped(string)      {}
func (observer) Loaded(int64, int64) {}
