package evolve

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Design is the physical design that the mapping declares, as far as the target's database can have it.
type Design struct {
	found   inspection
	indexes []declaredIndex
	grants  []store.Grant
	// dependents are the steps that fail if a view on the target no longer works.
	dependents step.List
	// skipped tells the user what the database cannot do.
	skipped []string
	// definition is set if the target is a view.
	definition storedView
}

// designer finds a design out.
type designer struct {
	*describe.Description
	*Design
}

type declaredIndex struct {
	name    string
	columns []module.Column
}

// Describe resolves the declared columns and roles, so that a wrong name stops the run before it changes anything.
func (into *Design) Describe(ctx context.Context, of *describe.Description, catalog job.Catalog) error {
	d := designer{of, into}
	if d.Mapping.Target.Table == nil {
		return nil
	}
	if err := d.inspect(ctx, catalog); err != nil {
		return err
	}
	var errs diag.List
	errs.Add(d.describePartitioning())
	errs.Add(d.describeIndexes())
	errs.Add(d.describeGrants())
	if d.Strategy.View {
		errs.Add(d.describeView(ctx, catalog))
	}
	return errs.Err()
}

func (d designer) skip(format string, args ...any) {
	d.skipped = append(d.skipped, fmt.Sprintf(format, args...))
}

func (d designer) designColumn(name mapping.Name) (module.Column, error) {
	columns := slices.Concat(d.Columns, d.OtherColumns())
	names := columnNames(columns)
	i, err := dialect.Resolve(name.Text, names)
	switch {
	case err != nil:
		return module.Column{}, diag.Invalidf(name.Pos, "%w", err)
	case i < 0:
		return module.Column{}, diag.Unknown(name.Pos, "column of the target", name.Text, names)
	}
	return columns[i], nil
}

func columnNames(columns []module.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func (d designer) describeIndexes() error {
	var errs diag.List
	for _, names := range d.Mapping.Target.Design.Indexes {
		var index declaredIndex
		for _, name := range names {
			c, err := d.designColumn(name)
			errs.Add(err)
			index.columns = append(index.columns, c)
		}
		index.name = d.TargetDialect().Fold(dialect.Shorten(d.TargetDialect(), d.Target.Name+"_ix_"+store.Hash(columnNames(index.columns)...)))
		if !slices.ContainsFunc(d.indexes, func(other declaredIndex) bool { return other.name == index.name }) {
			d.indexes = append(d.indexes, index)
		}
	}
	switch {
	case len(d.indexes) == 0:
	case !d.TargetDialect().Features().Indexes:
		d.indexes = nil
		d.skip("the target's indexes were not created, since this database finds rows without them")
	case d.TargetKind() == describe.ViewKind:
		d.indexes = nil
		d.skip("the target's indexes were not created, since a view stores no rows")
	}
	return errs.Err()
}

func (d designer) describeGrants() error {
	declared := d.Mapping.Target.Design.Grants
	if len(declared) > 0 && !d.TargetDialect().Features().Grants {
		d.skip("the target's grants were not applied, since this database has no roles of its own")
		return nil
	}
	var errs diag.List
	for _, grant := range declared {
		role := d.TargetDialect().Fold(grant.Role.Text)
		if strings.EqualFold(role, "public") {
			role = "public"
		} else if d.found.complete {
			i, err := dialect.Resolve(role, d.found.roles)
			if err != nil || i < 0 {
				errs.Add(diag.Invalidf(grant.Role.Pos, "connection %s has no role %q", d.TargetConn, role).WithHint("create the role, or remove it from grants"))
				continue
			}
			role = d.found.roles[i]
		}
		if wanted := (store.Grant{Privilege: grant.Privilege, Role: role}); !slices.Contains(d.grants, wanted) {
			d.grants = append(d.grants, wanted)
		}
	}
	return errs.Err()
}

// isNewTarget reports whether this run creates the target, which then has nothing of an earlier run's design.
func (p *Evolver) isNewTarget() bool {
	return !p.Stored.Exists || p.Strategy.View && !p.definition.Fits && p.definition.Changed
}

// hasIndex and hasGrant go by the last run's state where the catalog has not been asked.
func (p *Evolver) hasIndex(name string) bool {
	if _, listed := p.found.indexes[name]; p.found.complete {
		return listed
	}
	return p.Stored.Exists && slices.Contains(p.PastDesign().Indexes, name)
}

func (p *Evolver) hasGrant(grant store.Grant) bool {
	if p.found.complete {
		return slices.Contains(p.found.grants, grant)
	}
	return p.Stored.Exists && slices.Contains(p.PastDesign().Grants, grant)
}

// retractDesign removes the indexes and grants that the mapping declared in its last run, and that no writer of the target declares now.
func (p *Evolver) retractDesign() (steps step.List) {
	wanted := p.nextDesign()
	for _, other := range p.OtherWriters() {
		if state := p.Others[other.Name]; state != nil {
			wanted.Indexes, wanted.Grants = slices.Concat(wanted.Indexes, state.Design.Indexes), slices.Concat(wanted.Grants, state.Design.Grants)
		}
	}
	for _, name := range p.PastDesign().Indexes {
		if p.hasIndex(name) && !slices.Contains(wanted.Indexes, name) {
			steps = append(steps, p.AboutTarget().DropIndex(dialect.TableName{Schema: p.Target.Schema, Name: name}.Quote(p.TargetDialect()))...)
		}
	}
	for _, grant := range p.PastDesign().Grants {
		if p.hasGrant(grant) && !slices.Contains(wanted.Grants, grant) {
			steps = append(steps, p.AboutTarget().Revoke(grant)...)
		}
	}
	return steps
}

// applyDesign adds the declared grants and indexes that the target lacks.
func (p *Evolver) applyDesign() (steps step.List) {
	for _, grant := range p.grants {
		if !p.hasGrant(grant) {
			steps = append(steps, p.AboutTarget().Grant(grant)...)
		}
	}
	for _, index := range p.indexes {
		sameColumns := slices.Contains(slices.Collect(maps.Values(p.found.indexes)), strings.Join(columnNames(index.columns), ","))
		if !p.hasIndex(index.name) && !sameColumns {
			steps = append(steps, p.AboutTarget().CreateIndex(p.TargetDialect().Ident(index.name), index.columns)...)
		}
	}
	return steps
}

func (p *Evolver) DesignNotes() (notes step.List) {
	for _, skipped := range p.skipped {
		notes = append(notes, step.Notef("%s", skipped))
	}
	return notes
}

// descriptions holds the mapping's descriptions by column, and that of the target under "".
func (p *Evolver) descriptions() map[string]string {
	texts := map[string]string{"": p.Mapping.Description}
	for _, c := range p.Flow.Columns {
		texts[c.Name] = c.Spec.Description
	}
	maps.DeleteFunc(texts, func(_, text string) bool { return text == "" })
	return texts
}

// Comment turns the descriptions that have changed into comments. That follows the commit and may fail, since a user
// who may load a table need not own it.
func (p *Evolver) Comment() (steps step.List) {
	if p.Mapping.Target.Table == nil {
		return nil
	}
	texts, past := p.descriptions(), p.PastDesign().Comments
	anew := p.isNewTarget() || p.Reshaped || p.definition.Changed
	set := func(name string, column ...module.Column) {
		text, described := texts[name]
		if described && (anew || past[name] != store.Hash(text)) || !described && past[name] != "" {
			steps = append(steps, p.AboutTarget().Comment(strings.TrimSpace(text), column...)...)
		}
	}
	set("")
	for _, c := range p.Columns {
		set(c.Name, c)
	}
	return steps
}

func (p *Evolver) nextDesign() store.Design {
	next := store.Design{Partitioned: p.Stored.Partitioning != nil || p.Stored.Exists && !p.Reshaped && p.PastDesign().Partitioned,
		Grants: p.grants, View: p.definition.hash, Catalog: p.definition.catalog}
	for _, index := range p.indexes {
		next.Indexes = append(next.Indexes, index.name)
	}
	for column, text := range p.descriptions() {
		if next.Comments == nil {
			next.Comments = map[string]string{}
		}
		next.Comments[column] = store.Hash(text)
	}
	return next
}
