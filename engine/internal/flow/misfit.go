package flow

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
)

// Some values do not fit the staging area's type for their column, such as a zero date, or 1/3 in a decimal(38,10). A run
// first assumes that there are none. If a transfer fails on one, the column is sent again in a form that can hold any value.
// It then arrives as two columns: the column itself, which is NULL for such a value, and a hidden column with the value's
// text.

// AnyColumn is used when a transfer has failed on a value without naming its column.
const AnyColumn = "*"

// Caution says which columns have to be transferred in a form that can hold any value.
type Caution struct {
	// Refused names the columns on which an earlier transfer has failed.
	Refused []string
	// Always means that the run cannot be retried, so it has to allow for the common kinds of unfit value from the start.
	Always bool
	// Pipes reports whether a source's LKM sends its rows through kmrun.
	Pipes func(*mapping.Source) bool
}

// Route is the way in which a column's values reach the place where they are needed.
type Route int

const (
	// Typed is the usual route. The transfer stops at a value that does not fit.
	Typed Route = iota
	// AsText sends each value's text, which is converted on arrival.
	AsText
	// Diverted sends the text of only those values that do not fit, in the column Unfit.
	Diverted
)

// readFromText lists the kinds of type that every database can read from any other database's text.
var readFromText = []dialect.Kind{dialect.Decimal, dialect.Date, dialect.Time, dialect.Timestamp, dialect.TimestampTZ, dialect.Interval}

func (c Caution) refused(column string) bool {
	return slices.ContainsFunc(c.Refused, func(other string) bool { return strings.EqualFold(other, column) })
}

// route chooses how values of a type travel between two databases.
func (c Caution) route(name string, t dialect.Type, from, to dialect.Dialect) Route {
	carried, whole, err := to.Carry(t)
	refused, expected := c.refused(name), c.Always || c.refused(AnyColumn)
	switch {
	case err != nil || len(c.Refused) == 0 && !c.Always:
	case slices.Contains(readFromText, carried.Kind):
		lacksNaN := carried.Kind == dialect.Decimal && from == dialect.Postgres && to != dialect.Postgres
		if refused || !whole || expected && lacksNaN {
			return AsText
		}
	case carried.Kind == dialect.Text || carried.Kind == dialect.JSON || carried.Kind == dialect.Array:
		if refused || expected && from != to && (carried.Kind == dialect.Array || to == dialect.Postgres || to.Features().MaxText > 0) {
			return Diverted
		}
	}
	return Typed
}

// planRoutes gives each column that may hold an unfit value its hidden column.
func (b *binder) planRoutes() {
	var plan func(in *Input)
	plan = func(in *Input) {
		for _, member := range in.Members {
			plan(member)
		}
		for _, field := range in.Used() {
			field.Route = b.flow.routeOf(field)
			if field.Route != Typed || b.flow.keptAsText(field) ||
				slices.ContainsFunc(field.parts, func(part *Field) bool { return part.Unfit != nil }) {
				field.addUnfit()
			}
		}
	}
	for _, in := range b.flow.Inputs {
		plan(in)
	}
	if !anyField(b.flow.Inputs, func(field *Field) bool { return field.Unfit != nil }) {
		return
	}
	// The hidden columns must not show up in a whole row.
	b.rewritePieces(func(p piece) {
		for _, in := range p.wholeRows() {
			if in.whole == nil && len(in.Sent()) < len(in.Used()) && in.at.Features().RowValues {
				in.whole = in.Sent()
			}
		}
	})
}

func (f *Flow) routeOf(field *Field) Route {
	in, route := field.Input, Typed
	switch {
	case in.Spec.Journal != nil:
		route = f.Caution.route(field.Name, field.Origin, in.own, in.at)
		if route == Diverted || in.Spec.Journal.Journal.Store == in.At {
			return Typed
		}
	case in.inDatabase() && in.Loaded() && f.Caution.Pipes != nil && f.Caution.Pipes(in.Spec):
		route = f.Caution.route(field.Name, field.Origin, in.own, in.at)
	}
	if route == AsText && field.Type.Kind == dialect.Text { // it is wanted as text
		return Typed
	}
	return route
}

// keptAsText reports whether a journal's store has some of a column's values as text, which the flow needs with their type.
func (f *Flow) keptAsText(field *Field) bool {
	if field.Input.Spec.Journal == nil {
		return false
	}
	feed := f.feedOf(field.Input.Spec)
	return feed.Overflows[field.Name].Name != "" || field.Type.Kind != dialect.Text &&
		slices.ContainsFunc(feed.Stored, func(c dialect.Column) bool { return c.Name == field.Name && c.Type.Kind == dialect.Text })
}

func (f *Field) addUnfit() {
	f.Unfit = &Field{Name: HiddenPrefix + "unfit_" + shortHash(strings.ToLower(f.Name)), Input: f.Input, Origin: TextType, Type: TextType, OnlyKept: true}
	for _, part := range f.parts {
		f.Unfit.parts = append(f.Unfit.parts, part.Unfit)
	}
}

// misfit describes rows that lack a value which the mapping needs, because the value did not fit its type.
type misfit struct {
	field *Field
	// lacks is the condition for such a row.
	lacks string
	// ofKey means that the value is part of the key. spoils means that rejecting the row would make other rows wrong:
	// through a total, or through a join if joins is set too.
	ofKey, spoils, joins bool
}

func (m misfit) message(d dialect.Dialect) string {
	t, advice := m.field.Type, ""
	switch {
	case t.Kind == dialect.Decimal && !t.Equal(m.field.Origin):
		advice = fmt.Sprintf("; round it in the mapping, as in round(%s, %d), or give the column `type: text`", m.field.Name, t.Scale)
	case m.field.Route == Diverted && t.Kind != dialect.Array:
		advice = " on " + d.Name()
	}
	return fmt.Sprintf("%s || substr(%s, 1, %d) || %s", d.Literal("column "+m.field.Name+`: "`), m.field.Unfit.qualified(), maxShownValue, d.Literal(`" does not fit `+t.String()+advice))
}

// rescueMisfits lets a round or a cast work on the text of an unfit value, and notes every other use of such a value.
func (b *binder) rescueMisfits() {
	f := b.flow
	if !anyField(f.Inputs, (*Field).mayNeedRescue) {
		return
	}
	// unmatched are the conditions for a row that a left join or a lookup could not be tried for.
	var unmatched []string
	b.rewritePieces(func(p piece) {
		var lacking []string
		if p.use == inFilter && slices.ContainsFunc(append(p.fields(), p.unseen()...), func(field *Field) bool { return field.Input.Join != nil }) {
			lacking = slices.Clone(unmatched)
		}
		note := func(field *Field, lacks string) {
			m := misfit{field: field, lacks: lacks, ofKey: slices.Contains(f.Key, p.column)}
			m.joins = p.join != nil && (field.Input == p.join || slices.ContainsFunc(f.Inputs[slices.Index(f.Inputs, p.join):], (*Input).needsMatch))
			m.spoils = m.joins || f.sums()
			if !slices.Contains(f.misfits, m) {
				f.misfits = append(f.misfits, m)
			}
			lacking = append(lacking, lacks)
			if p.join != nil && !m.joins && !slices.Contains(unmatched, lacks) {
				unmatched = append(unmatched, lacks)
			}
		}
		for _, field := range p.unseen() {
			if field.Unfit != nil {
				note(field, field.Unfit.qualified()+" IS NOT NULL")
			}
		}
		p.walk(func(siblings nodes, i int) bool {
			field, lacks := f.rescue(siblings, i)
			if field != nil {
				note(field, lacks)
			}
			return field == nil && !siblings[i].replaced
		})
		switch lacks := strings.Join(lacking, " OR "); {
		case lacks == "":
		case p.use == inFilter: // the row has to reach the checks, since nobody knows whether it passes
			p.replace(lacks + " OR (" + p.String() + ")")
		case p.column != nil && p.column.Field == nil && slices.Contains(f.Key, p.column) && !f.sums(): // or it might be taken for another key
			p.replace("(CASE WHEN " + lacks + " THEN NULL ELSE " + p.String() + " END)")
		}
	})
}

func (f *Field) mayNeedRescue() bool { return f.Unfit != nil || f.source.Type.IsMoney() }

// anyField reports whether a test holds for a column of some inputs, or of their members.
func anyField(inputs []*Input, test func(*Field) bool) bool {
	return slices.ContainsFunc(inputs, func(in *Input) bool { return slices.ContainsFunc(in.Fields, test) || anyField(in.Members, test) })
}

// needsMatch reports whether a row that finds no match in a joined input changes which rows there are.
func (in *Input) needsMatch() bool {
	return in.Join.Type == mapping.Inner || in.Join.Type == mapping.Full
}

// rescue looks at the use of a column that starts at a node, in case some of its values arrived only as text. It gives the
// column, and the condition for a row whose value cannot be used even from that text.
func (f *Flow) rescue(ts nodes, i int) (field *Field, lacks string) {
	d, call := f.staging, ts.callAt(i)
	var use, argument nodes
	var to string
	switch {
	case ts[i].replaced:
		return nil, ""
	case len(call) == 2 && call[0].is("round"):
		arguments := call[1].inside.split()
		if len(arguments) == 0 || arguments[0].column() == nil || arguments[0].column().Unfit == nil {
			return nil, ""
		}
		return f.rescueRounding(arguments[0], arguments[1:])
	case len(call) == 2 && call[0].is("cast", "try_cast") && call[1].inside.at(1).is("as"):
		use, argument, to = call, call[1].inside[:1], call[1].inside[2:].given()
	case ts.at(i+1).is("::") && ts.at(i+2) != nil:
		end := i + 3
		for ts.at(end).is("(", "[", "precision", "varying", "with", "without", "time", "zone") {
			end++
		}
		use, argument, to = ts[i:end], ts[i:i+1], ts[i+2:end].given()
	default:
		argument = ts[i : i+1]
	}
	field = argument[0].field
	if field == nil || !field.mayNeedRescue() {
		return nil, ""
	}
	t, err := d.ParseType(to)
	if err == nil && t.IsNumber() && field.source.Type.IsMoney() && field.Type.Kind == dialect.Text {
		argument.replace("(" + dialect.Amount(d, argument.String()) + ")")
	}
	if field.Unfit == nil {
		return nil, ""
	}
	unfit := field.Unfit.qualified()
	rescued := dialect.TryCast(d, unfit, to)
	if err == nil && t.Kind == dialect.Text {
		rescued = "CAST(" + unfit + " AS " + to + ")"
	}
	lacks = unfit + " IS NOT NULL"
	if err != nil || rescued == "" || !slices.Contains(readFromText, field.Type.Kind) {
		return field, lacks
	}
	f.rescues = true
	if use[0].is("try_cast") {
		lacks = "1 = 0"
	}
	use.replace("coalesce(" + use.String() + ", " + rescued + ")")
	return field, lacks + " AND " + rescued + " IS NULL"
}

// rescueRounding rounds an unfit number's text to the places that round is going to leave.
func (f *Flow) rescueRounding(number nodes, rest []nodes) (field *Field, lacks string) {
	d, field, places := f.staging, number.column(), 0
	var err error
	if len(rest) > 0 {
		places, err = strconv.Atoi(strings.TrimSpace(rest[0].given()))
	}
	unfit, coarser := field.Unfit.qualified(), field.Type
	coarser.Scale = places
	rounded := dialect.TryCast(d, unfit, d.TypeName(coarser))
	if err != nil || rounded == "" || field.Type.Kind != dialect.Decimal || places < 0 || places > field.Type.Scale {
		return nil, ""
	}
	rounded, f.rescues = dialect.TryCast(d, rounded, d.TypeName(field.Type)), true
	number.replace("coalesce(" + number.String() + ", " + rounded + ")")
	return field, unfit + " IS NOT NULL AND " + rounded + " IS NULL"
}

// Rescues reports whether an expression makes use of values that do not fit their column's type.
func (f *Flow) Rescues() bool { return f.rescues }

// misfitFault is the fault of a joined row that lacks a value, or NULL.
func (f *Flow) misfitFault() string {
	var arms []string
	for _, m := range f.misfits {
		switch {
		case m.spoils:
		case f.Feed != nil && f.Feed.Removes && !m.ofKey: // a key that leaves needs no other value
			arms = append(arms, "WHEN "+m.lacks+" AND "+flag(f.gone)+" = 0 THEN "+m.message(f.staging))
		default:
			arms = append(arms, "WHEN "+m.lacks+" THEN "+m.message(f.staging))
		}
	}
	if arms == nil {
		return f.staging.Cast("NULL", TextType)
	}
	return "CASE " + strings.Join(arms, " ") + " END"
}

// Guard is a query that gives a message if the run has to stop.
type Guard struct {
	Name, SQL string
	Pos       diag.Pos
}

// MisfitGuards look for the unfit values whose rows cannot be rejected without making other rows wrong.
func (f *Flow) MisfitGuards(staged Staged) (guards []Guard) {
	rows := func(in *Input) string { return in.Rows(staged) }
	for _, m := range f.misfits {
		sources := from(f.Inputs, rows) + where(f.where, m.lacks)
		if m.joins {
			sources = from([]*Input{m.field.Input}, rows) + where(m.lacks)
		}
		message := f.staging.Literal("a source value is bad, and a join or a total would be wrong without it, "+
			"so the target is untouched: ") + " || " + m.message(f.staging)
		guard := Guard{Name: "fits " + m.field.Name, Pos: m.field.Input.Spec.Pos, SQL: "SELECT " + message + sources + " FETCH FIRST 1 ROWS ONLY"}
		if m.spoils && !slices.Contains(guards, guard) {
			guards = append(guards, guard)
		}
	}
	return guards
}
