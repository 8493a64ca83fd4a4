package trial

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/dialect"
)

// standIns holds the scripts SCRATCH_for_REAL.sql, which make one kind of database compute as another does.
//
//go:embed standins
var standIns embed.FS

// standIn brings each scratch database as near as it can to a real one of another kind, and fits the mappings to it.
func (t *trial) standIn(ctx context.Context) error {
	for _, connection := range t.connections() {
		scratch, meant := t.dialects(connection)
		if meant == nil {
			continue
		}
		script, _ := standIns.ReadFile("standins/" + scratch.Name() + "_for_" + meant.Name() + ".sql") // most pairs have none
		db, err := t.database(ctx, connection)
		if err == nil {
			err = db.script(ctx, string(script))
		}
		if err != nil {
			return err
		}
	}
	for _, m := range t.copies {
		if scratch, meant := t.dialects(targetConn(m)); meant != nil {
			t.fit(m, scratch, meant)
		}
	}
	return nil
}

// dialects gives a scratch database's own, and the one that it stands in for if that is known to be another.
func (t *trial) dialects(connection string) (scratch, meant dialect.Dialect) {
	scratch, _ = t.area.Dialect(connection) // a scratch URL always has one
	meant = t.Dialects[connection]
	if meant == scratch || scratch == nil {
		return scratch, nil
	}
	return scratch, meant
}

// targetConn is the connection for which a mapping's types are spelled.
func targetConn(m *mapping.Mapping) string {
	if m.Target.Table != nil {
		return m.Target.Table.Connection
	}
	return cmp.Or(m.Staging.Text, m.Source.Connection, mapping.DefaultConnection)
}

// fit respells a mapping's types, and leaves its checks to the default CKM, whose results all the built-in ones share.
func (t *trial) fit(m *mapping.Mapping, scratch, meant dialect.Dialect) {
	if km, err := t.Library.Get(module.Check, m.CKM.Name); err == nil && km.BuiltIn {
		m.CKM.Name.Text = ""
	}
	respellColumns := func(m *mapping.Mapping) {
		m.Columns = slices.Clone(m.Columns)
		for i := range m.Columns {
			respell(&m.Columns[i].Type, scratch, meant)
		}
	}
	respellColumns(m)
	m.Walk(func(s *mapping.Source) bool {
		if s.Mapping != nil {
			respellColumns(s.Mapping)
		}
		return true
	})
	if m.Target.Model != nil {
		model := new(*m.Target.Model)
		m.Target.Model, model.Columns = model, slices.Clone(model.Columns)
		for i := range model.Columns {
			respell(&model.Columns[i].Type, scratch, meant)
		}
	}
}

// respell changes only a type that the scratch database does not know, or takes for another kind.
func respell(spelling *mapping.Name, scratch, meant dialect.Dialect) {
	wanted, err := meant.ParseType(spelling.Text)
	if err != nil {
		return
	}
	if taken, err := scratch.ParseType(spelling.Text); err == nil && taken.Kind == wanted.Kind {
		return
	}
	if carried, _, err := scratch.Carry(wanted); err == nil {
		spelling.Text = scratch.TypeName(carried)
	}
}

// wayOut is the hint for SQL that the scratch database has refused, unless that is known to be of the real one's kind.
func (t *trial) wayOut() string {
	for _, connection := range t.connections() {
		if scratch, _ := t.dialects(connection); scratch != nil && scratch != t.Dialects[connection] {
			return fmt.Sprintf("the test used %s in place of connection %s: write SQL that both accept, define what is missing in the test's setup, "+
				"give a query's rows by its alias, or test on a PostgreSQL or Oracle server with --connection NAME", scratch.Name(), connection)
		}
	}
	return ""
}
