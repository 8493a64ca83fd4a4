package translate

import (
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
)

// journalKey tells journals apart: one for each model, and each connection that its changes are loaded into.
type journalKey struct{ model, store string }

// readJournal makes the main source a journal if ODI reads only its changes.
func (l *load) readJournal() {
	if len(l.journalized) == 0 {
		return
	}
	c, m := l.journalized[0], l.file
	d := l.datastore(c.Datastore)
	isMainSource := len(l.journalized) == 1 && d.Connection != "" && m.Source.Location == d.Location
	groups := m.GroupBy != nil || m.Having != nil || m.Distinct
	if !isMainSource || l.strategy.truncate || groups || slices.ContainsFunc(m.Joins, func(j project.Join) bool { return j.Type != "lookup" }) {
		l.refuseJournals()
		return
	}
	key := journalKey{c.Datastore.Model + "." + d.Connection, l.table.Connection}
	journal := l.journals[key]
	if journal == nil {
		journal = &project.Journal{Name: l.journalNames.claim(word(c.Datastore.Model)), Connection: d.Connection, Store: key.store, JKM: "trigger"}
		if strings.Contains(strings.ToLower(c.Datastore.JKM), "logminer") {
			journal.JKM = "logminer"
		}
		l.journals[key], l.out.Journals = journal, append(l.out.Journals, journal)
	}
	addOnce(&journal.Tables, d.Table)
	m.Source.Journal, m.Source.Connection = journal.Name, ""
	l.doubtf("%s is read as a journalized source. The importer has seen none in a real export.", c.Name)
	l.notef("Run kmrun journal start %s first. The journal uses the JKM %s, and the first run reads the whole table.", journal.Name, journal.JKM)
	switch {
	case !l.strategy.updates():
		l.todof("The first run copies the whole of %s, and append would add those rows to the ones that ODI loaded. Empty the target, then remove this line.", c.Name)
	case l.strategy.noDeletes || l.strategy.ikm == "scd2": // ODI's history has no deletes
		m.IKM.Options = append(m.IKM.Options, project.Setting{Name: "deletes", Value: "ignore"})
	case m.Where != nil || m.Source.Where != nil:
		l.notef("A row that stops passing the filter is deleted from the target, where ODI leaves it.")
	}
}

func (f *flow) refuseJournals() {
	for _, c := range f.journalized {
		f.todof("ODI reads only the changes of %s, and this mapping reads the whole table. A journal has to be the main source, with no totals, "+
			"no truncate and only lookups joined. Load its changes into a table with another mapping, or remove this line to read everything.", c.Name)
	}
}
