package diff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/engine/internal/plan"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// Other is a table to compare a target with. Its executor may be that of another context.
type Other struct {
	Executor *executor.Executor
	Table    *mapping.Table
}

// pairing is the comparison of one mapping's target with another table.
type pairing struct {
	*Differ
	comparison

	// described is the mapping as `kmrun check` sees it, with the target's own rows as its flow.
	described     *plan.Description
	target, other *dialect.Table
	// ours and theirs are the columns that the target and the other table have in common, in the same order.
	ours, theirs []dialect.Column
}

// Against compares the live rows of a mapping's target with those of another table, which are taken to be the expected ones.
func (d *Differ) Against(ctx context.Context, job *job.Job, other Other) (Report, error) {
	p := &pairing{Differ: d}
	if err := p.describe(ctx, job); err != nil {
		return p.report, err
	}
	targetConn := p.described.TargetConn
	p.mask = func(text string) string { return other.Executor.Planner.Project.Mask(p.planner.Project.Mask(text)) }
	s, err := d.Executor.Session(ctx, targetConn)
	if err != nil {
		return p.report, err
	}
	defer s.Close()
	ourURL, _ := d.Executor.Planner.Project.URL(targetConn) // the session has read it
	theirURL, err := other.Executor.Planner.Project.URL(other.Table.Connection)
	if err != nil {
		return p.report, err
	}
	from := s
	if ourURL != theirURL {
		if from, err = other.Executor.Session(ctx, other.Table.Connection); err != nil {
			return p.report, err
		}
		defer from.Close()
	}
	if err := p.pairColumns(ctx, from, other.Table); err != nil {
		return p.report, err
	}
	relation := p.other.Name.Quote(p.speaks)
	if from == s && p.other.Name == p.target.Name {
		return p.report, diag.Invalidf(job.Mapping.Target.Pos, "%s would be compared with itself", p.target.Name).WithHint("name another table, or a context that has its own")
	}
	if from != s {
		theirs, _ := other.Executor.Dialect(other.Table.Connection) // the session has opened it
		var drop func()
		if relation, drop, err = p.bring(ctx, from, theirs, s); drop != nil {
			defer drop()
		}
	}
	if err == nil {
		err = p.compare(ctx, s, relation)
	}
	return p.report, err
}

func (p *pairing) describe(ctx context.Context, job *job.Job) (err error) {
	var state *store.State
	if p.target, state, err = p.Differ.target(ctx, job); err != nil {
		return err
	}
	speaks, err := p.Executor.Dialect(job.Mapping.Target.Table.Connection)
	if err != nil {
		return err
	}
	p.comparison = p.newComparison(p.target, speaks)
	p.described, err = p.Executor.DescribeTarget(ctx, p.runAsLast(state), job)
	return err
}

func (p *pairing) pairColumns(ctx context.Context, from driver.Session, other *mapping.Table) error {
	tables, err := from.Tables(ctx, []dialect.TableName{other.Name})
	if err != nil {
		return err
	}
	p.other = tables[0]
	if p.other == nil {
		return diag.Errorf(diag.Refused, diag.Pos{}, "connection %s has no table %s to compare with", other.Connection, other.Name)
	}
	var onlyOurs, onlyTheirs []string
	for _, c := range p.target.Columns {
		switch their, err := flow.StoredColumn(p.other, c.Name); {
		case err != nil:
			return err
		case their == nil:
			onlyOurs = append(onlyOurs, c.Name)
		default:
			p.ours, p.theirs = append(p.ours, c), append(p.theirs, *their)
		}
	}
	for _, c := range p.other.Columns {
		if !slices.ContainsFunc(p.theirs, func(their dialect.Column) bool { return their.Name == c.Name }) {
			onlyTheirs = append(onlyTheirs, c.Name)
		}
	}
	if len(onlyOurs) > 0 {
		p.report.note("only the target has these columns: %s", strings.Join(onlyOurs, ", "))
	}
	if len(onlyTheirs) > 0 {
		p.report.note("only the other table has these columns: %s", strings.Join(onlyTheirs, ", "))
	}
	if len(p.ours) == 0 {
		return diag.Errorf(diag.Refused, diag.Pos{}, "%s and %s have no column in common", p.target.Name, p.other.Name)
	}
	return nil
}

// bring copies the other table to a work table beside the target. A type that cannot travel whole goes as text.
func (p *pairing) bring(ctx context.Context, from driver.Session, theirs dialect.Dialect, to driver.Session) (relation string, drop func(), err error) {
	query := "SELECT " + dialect.QuoteNames(theirs, p.theirs) + " FROM " + p.other.Name.Quote(theirs)
	sent, err := from.Describe(ctx, query)
	if err != nil {
		return "", nil, err
	}
	for i, c := range sent {
		carried, whole, err := p.speaks.Carry(c.Type)
		if err != nil || !whole {
			carried, _, _ = p.speaks.Carry(flow.TextType) // every database has text
		}
		p.theirs[i] = dialect.Column{Name: p.ours[i].Name, Type: carried}
	}
	features, project := p.speaks.Features(), p.Executor.Planner.Project
	if features.Transactions {
		if _, err := p.Executor.Store(ctx, p.described.TargetConn, true); err != nil {
			return "", nil, err
		}
	}
	work := store.Names{Dialect: p.speaks, Schema: project.WorkSchema}.Table(job.WorkStart + "diff_" + store.Hash(p.described.RunID))
	p.Expected, p.Columns = work.Quote(p.speaks), module.Columns(p.speaks, p.theirs)
	// The work table is not committed if the database allows that, so that a killed command leaves nothing behind.
	if features.Transactions && features.TransactionalDDL {
		err = to.Begin(ctx)
	} else {
		drop = func() {
			ending, done := store.Ending(ctx)
			defer done()
			p.Expected = work.Quote(p.speaks)
			if err := p.query(ending, to, "drop_copy", nil); err != nil {
				p.report.note("the work table %s could not be dropped", work)
			}
		}
	}
	if err == nil {
		err = p.query(ctx, to, "create_copy", nil)
	}
	if err != nil {
		return "", nil, err
	}
	_, err = driver.Pipe(ctx, func(ctx context.Context, w io.Writer) error { return from.Export(ctx, query, sent, p.theirs, w) },
		func(r io.Reader) (int64, error) { return to.Import(ctx, work, p.theirs, r) })
	if err != nil {
		return "", drop, fmt.Errorf("copying %s: %w", p.other.Name, err)
	}
	return p.Expected, drop, p.query(ctx, to, "analyze_copy", nil)
}

func (p *pairing) compare(ctx context.Context, s driver.Session, relation string) error {
	ours, theirs, err := p.chooseFields(ctx, s)
	if err != nil {
		return err
	}
	target, other := p.target.Name.Quote(p.speaks), "(SELECT "+theirs+" FROM "+relation+" o)"
	ownedHere, errHere := p.described.OwnedIn(target)
	ownedThere, errThere := p.described.OwnedIn(other)
	if err := errors.Join(errHere, errThere); err != nil {
		return err
	}
	p.Stored, p.Expected = "(SELECT "+ours+" FROM "+target+" t WHERE "+ownedHere+")", "(SELECT * FROM "+other+" t WHERE "+ownedThere+")"
	if _, err := s.Describe(ctx, "SELECT * FROM "+p.Expected+" s"); err != nil && len(p.ours) < len(p.target.Columns) {
		p.Expected = other
		p.report.note("all rows of the other table were compared, since it lacks a column that says which rows are live or in the slice")
	}
	p.Removes = true
	err = p.run(ctx, s)
	p.finish(p.Examples)
	return err
}

// chooseFields decides how each column is compared, and gives the two select lists. The other table's values take the
// target's types, and one that does not fit exactly can equal no value there.
func (p *pairing) chooseFields(ctx context.Context, s driver.Session) (ours, theirs string, err error) {
	var ourItems, theirItems, ignored []string
	var key, fields []field
	keyed := !p.described.Strategy.IsLog()
	text, _, _ := p.speaks.Carry(flow.TextType) // every database has text
	for i, c := range p.ours {
		our, their := "t."+p.speaks.Ident(c.Name), "o."+p.speaks.Ident(p.theirs[i].Name)
		converted, err := p.speaks.Convert(their, p.theirs[i].Type, c.Type)
		if err != nil { // the types are unrelated
			our, converted, c.Type = p.speaks.Text(our, c.Type), dialect.Conversion{Value: p.speaks.Text(their, p.theirs[i].Type)}, text
		}
		if converted.Setup != "" {
			if _, err := s.Exec(ctx, converted.Setup); err != nil {
				return "", "", err
			}
		}
		column := module.NewColumn(p.speaks, c.Name, c.Type)
		f := field{Parts: []module.Column{column}}
		ourItems, theirItems = append(ourItems, our+" AS "+column.String()), append(theirItems, converted.Value+" AS "+column.String())
		if converted.Misfit != "" {
			misfit := module.NewColumn(p.speaks, fmt.Sprint(flow.HiddenPrefix, "misfit", i), text)
			f.Parts = append(f.Parts, misfit)
			ourItems = append(ourItems, p.speaks.Cast("NULL", text)+" AS "+misfit.String())
			theirItems = append(theirItems, "CASE WHEN "+converted.Misfit+" THEN "+p.speaks.Text(their, p.theirs[i].Type)+" END AS "+misfit.String())
		}
		switch {
		case keyed && slices.ContainsFunc(p.described.Flow.Key, func(k *flow.Column) bool { return k.Name == c.Name }):
			key = append(key, f)
		case p.isMapped(c.Name):
			fields = append(fields, f)
		default:
			ignored = append(ignored, c.Name)
		}
	}
	if keyed && len(key) < len(p.described.Flow.Key) {
		return "", "", diag.Errorf(diag.Refused, diag.Pos{}, "%s lacks a column of the mapping's key, so its rows cannot be matched", p.other.Name).
			WithHint("compare with a view that gives the columns the target's names")
	}
	if len(ignored) > 0 {
		p.report.note("these columns do not come from the sources, and were not compared: %s", strings.Join(ignored, ", "))
	}
	p.matchBy(key, fields)
	p.StoredUnique = p.keyIsUnique(p.target)
	return strings.Join(ourItems, ", "), strings.Join(theirItems, ", "), nil
}

// isMapped reports whether the mapping fills a column from its sources. The IKM's own columns, a sequence's and the clock's
// differ between any two loads. Only the state of a run says which columns are the mapping's.
func (p *pairing) isMapped(name string) bool {
	readsClock := func(c mapping.Column) bool { return strings.EqualFold(c.Name.Text, name) && c.Expr.Actions().Now }
	if state := p.described.State; state != nil {
		if column, written := state.Columns[name]; !written || column.OnChange == "ignore" {
			return false
		}
	}
	return !slices.ContainsFunc(p.described.Mapping.Columns, readsClock)
}
