package mapping

import (
	"reflect"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files
)

// maxWaiting keeps sums of times far from overflowing.
const maxWaiting = 366 * 24 * time.Hour

// checkStreaming has to run after the source and the target are read. It puts the views on the target's connection.
func (l *loader) checkStreaming(m *Mapping, r record) {
	s := &m.Streaming
	s.Refresh = slices.DeleteFunc(s.Refresh, func(refresh Refresh) bool { return refresh.View.on(m.targetConnection()) == nil })
	switch {
	case !r.has("target"):
		l.refuse(r, "needs a target", "freshness", "priority", "realtime_view", "refresh")
	case m.Target != nil && m.Target.Table == nil:
		l.refuse(r, "is only for a target that is a table", "realtime_view", "refresh")
	case m.Target != nil && s.View != nil:
		l.checkView(m, s.View.on(m.targetConnection()))
	}
}

// checkView refuses a real-time view that one database could not compute.
func (l *loader) checkView(m *Mapping, view *Table) {
	targetConn := m.targetConnection()
	switch feed := m.Source.Journal; {
	case tableLocation(view) == tableLocation(m.Target.Table):
		l.failf(view.Pos, "realtime_view names the target itself").hint("give the view a name of its own")
	case feed == nil:
		l.failf(view.Pos, "realtime_view shows a journal's waiting changes, and this mapping reads no journal")
	case feed.Journal.Store != targetConn:
		l.failf(view.Pos, "realtime_view needs the journal's changes on the target's connection, but journal %s keeps them on connection %s",
			feed.Journal.Name, feed.Journal.Store).
			hint("set the journal's `store` to %s, or remove `realtime_view`", targetConn)
	case m.Staging.Text != "" && m.Staging.Text != targetConn:
		l.failf(view.Pos, "realtime_view needs the mapping to be staged on its target's connection").hint("remove `staging` or `realtime_view`")
	}
}

func (Freshness) shape() Shape { return Shape{Like: reflect.TypeFor[string]()} }

func (fresh *Freshness) decode(l *loader, f Field) {
	name := l.name(f)
	fresh.Pos, fresh.Idle = name.Pos, name.Text == "idle"
	if name.Text != "" && !fresh.Idle {
		fresh.Within = l.waitingTime(f, ", or idle")
	}
}

func (l *loader) waitingTime(f Field, orElse string) time.Duration {
	d, ok := parseDuration(f.Value.Text)
	if !ok || d > maxWaiting {
		l.failf(f.Value.Pos, "%s must be a time of up to a year, such as 500ms, 10s, 5m, 2h or 1d%s", f.Name.Text, orElse)
	}
	return d
}

type regulationForm struct {
	Connection Name `yaml:",key"`
	Regulation
	Hours Name `yaml:"window" help:"The hours in which a stream delays no work, such as 22:00-06:00."`
	Zone  Name `yaml:"time_zone" help:"The window's zone, such as Europe/Paris. The default is UTC."`
}

func (form *regulationForm) settle(l *loader, w written) {
	l.checkConnection(form.Connection)
	if form.Hours.Text == "" {
		l.refuse(w.record, "needs a window", "time_zone")
	} else {
		form.Window = l.dailyWindow(form.Hours, form.Zone)
	}
}

func (l *loader) dailyWindow(hours, zone Name) *DailyWindow {
	first, second, _ := strings.Cut(hours.Text, "-")
	from, fromErr := time.Parse("15:04", strings.TrimSpace(first))
	to, toErr := time.Parse("15:04", strings.Replace(strings.TrimSpace(second), "24:00", "00:00", 1))
	w := &DailyWindow{From: sinceMidnight(from), To: sinceMidnight(to), Zone: time.UTC}
	if w.To == 0 {
		w.To = 24 * time.Hour
	}
	if fromErr != nil || toErr != nil || w.From == w.To {
		l.failf(hours.Pos, "window must be two different times of day, as in 22:00-06:00")
	}
	if zone.Text != "" {
		var err error
		if w.Zone, err = time.LoadLocation(zone.Text); err != nil {
			l.failf(zone.Pos, "%q is not a time zone", harmless(zone.Text)).hint("write a name such as Europe/Paris")
		}
	}
	return w
}
