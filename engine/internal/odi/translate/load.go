package translate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// load translates one target into a mapping.
type load struct {
	*flow
	target   *repository.Component
	table    *datastore
	strategy strategy
	// parents holds the tables that its checks refer to.
	parents map[project.Location]*datastore
}

func (l *load) translate(design *repository.Design, first, last bool) {
	l.inherit(design.Findings)
	l.inherit(l.target.Findings)
	l.table = l.locate(l.target)
	l.file.Target, l.connection = l.table.Location, l.table.Connection
	if l.target.Datastore != nil {
		l.targetSchema = l.schemas[l.target.Datastore.Schema]
	} else { // or it would seem to feed every untranslated source
		l.file.Target.Table = identifier(untranslated + "_" + l.file.Name)
	}
	l.strategy = l.chooseStrategy(cmp.Or(design.Loads[l.target], &repository.Load{}))
	l.stage(design.Staging)

	attributes := l.loaded()
	exprs := map[*repository.Attribute]repository.Expr{}
	for _, a := range attributes {
		exprs[a] = a.Expr()
	}
	r, names := l.selectable(l.input(l.target), exprs), namer{}
	for _, a := range attributes {
		if column := l.column(r, a); names.claim(column.Name) == column.Name {
			l.file.Columns = append(l.file.Columns, column)
		} else {
			l.todof("The target has two columns named %s.", column.Name)
		}
	}
	if attributes == nil {
		l.todof("No column of %s has an expression. List the columns to load.", l.target.Name)
	}
	r.writeTo(l.file)
	l.writeIKM()
	if l.strategy.truncate && slices.Contains(l.reads, l.table) {
		l.todof("It empties its target and reads it too. Whether ODI reads the old rows depends on its KM. Check the result, then remove this line.")
	}
	l.writeChecks()
	l.readJournal()
	if first {
		l.file.Prepare = l.command(design.Begin, "The begin command")
	}
	if last {
		l.file.After = l.command(design.End, "The end command")
	}
	l.finish()
}

// stage chooses where the flow is computed, if that is not on the target's connection.
func (l *load) stage(staging *repository.Schema) {
	writable := func(s *repository.Schema) bool {
		return l.schemas[s] != nil && !s.IsFolder() && schemes[s.Technology] != "" && schemes[s.Technology] != "mysql"
	}
	if staging == nil && l.table.File != "" {
		for _, c := range l.origin.Components {
			if c.Datastore != nil && staging == nil && writable(c.Datastore.Schema) {
				staging = c.Datastore.Schema
			}
		}
	}
	switch {
	case staging == nil:
	case !writable(staging):
		l.notef("ODI stages it in %s, and kmrun where the target is.", staging.Name)
	case l.schemas[staging].connection != l.connection:
		l.connection = l.schemas[staging].connection
		l.file.Staging = l.connection
	}
	if d := l.target.Datastore; d != nil && schemes[d.Schema.Technology] == "mysql" {
		l.notef("kmrun cannot write to MySQL. Point the connection %s at another database.", l.table.Connection)
	}
}

// loaded lists the target's attributes that become columns, in the datastore's order.
func (l *load) loaded() []*repository.Attribute {
	var attributes []*repository.Attribute
	for _, a := range l.target.Attributes() {
		skipped := a.NotInserted && (a.NotUpdated || !l.strategy.updates()) && !a.Key
		if !a.Inactive && !a.Expr().Empty() && !skipped && !l.keptByIKM(a) {
			attributes = append(attributes, a)
		}
	}
	if d := l.target.Datastore; d != nil {
		places := map[string]int{}
		for i, c := range d.Columns {
			places[c.Name] = i
		}
		slices.SortStableFunc(attributes, func(x, y *repository.Attribute) int { return cmp.Compare(places[x.Name], places[y.Name]) })
		if l.table.File != "" && len(attributes) < len(d.Columns) {
			l.todof("Some columns of the file %s have no expression, and would be missing from it. Add them as NULL.", d.Name)
		}
	}
	return attributes
}

var (
	clock             = regexp.MustCompile(`(?i)^\s*(sysdate|systimestamp|current_timestamp|localtimestamp|now\(\)|getdate\(\))\s*$`)
	login             = regexp.MustCompile(`(?i)identified\s+by|passw(or)?d|secret`)
	templatedSequence = regexp.MustCompile(`(?i)^\{\{ table "([\w.]+)" \}\}(\.nextval)$`)
	sequence          = regexp.MustCompile(`(?i)nextval\b`)
)

func (l *load) column(r *relation, a *repository.Attribute) project.Column {
	name, e := columnName(a.Name), a.Expr()
	isClock := clock.MatchString(e.Text)
	var column project.Column
	if isClock {
		column = project.Column{Name: name, Expr: l.now(name)}
	} else {
		at := place{what: "The column " + a.Name, values: r.values}
		if r.isOpen() {
			at.becomes = l.table.types[name]
		}
		sql := l.sql(e, at)
		if scale, rounds := l.roundedTo(a, sql); rounds && !r.distinct {
			sql = fmt.Sprintf("ROUND(%s, %d)", sql, scale)
		}
		column = r.column(name, l.drawn(a, sql))
	}
	column.Description, column.Tags = a.Description, a.Tags
	if !l.strategy.updates() {
		return column
	}
	switch {
	case l.strategy.ikm == "scd2":
		column.OnChange = l.behaviour(a)
	case a.NotUpdated && !slices.Contains(l.key(), name), l.strategy.noUpdates && !slices.Contains(l.key(), name):
		column.OnChange = "keep"
	}
	if isClock && column.OnChange != "keep" {
		column.OnChange = "ignore"
	}
	switch {
	case a.NotInserted && isClock:
		l.notef("ODI sets %s only when it updates a row, and kmrun also when it inserts one.", a.Name)
	case a.NotInserted:
		l.todof("ODI sets %s only when it updates a row, and kmrun would also insert it. If that is fine, remove this line.", a.Name)
	}
	return column
}

// drawn spells a column that draws from a sequence as kmrun expects it.
func (l *load) drawn(a *repository.Attribute, sql string) string {
	if sequence.MatchString(sql) {
		l.notef("kmrun makes the sequence of %s that column's default, which alters the table. The sequence has to be the column's whole expression.", a.Name)
	}
	return templatedSequence.ReplaceAllString(sql, "$1$2")
}

// roundedTo gives a column's decimals if its values can have more. ODI's databases round those, and kmrun rejects them.
func (l *load) roundedTo(a *repository.Attribute, sql string) (scale int, rounds bool) {
	scale, bounded := l.table.scale(a.Name)
	tokens := sqltext.Tokens(sql)
	if !bounded || len(tokens) > 0 && tokens[0].Is("round") && isOperand(sql) {
		return 0, false
	}
	for i, token := range tokens {
		multiplies := token.Is("*") && i > 0 && !tokens[i-1].Is("(")
		rounds = rounds || multiplies || token.Is("/") || token.Is("avg")
	}
	if copied := a.Expr().Attribute(); copied != nil && copied.Component.Datastore != nil {
		own, bounded := l.datastore(copied.Component.Datastore).scale(copied.Name)
		rounds = bounded && own > scale
	}
	return scale, rounds
}

// now is the run's clock, as far as a column holds it. kmrun rejects a value that it would have to round.
func (l *load) now(column string) string {
	l.notef("The time in %s is the start of the run in UTC, where ODI took the server's clock and time zone.", column)
	switch kind := l.table.types[column]; kind {
	case "date", "timestamp(0)":
		return "CAST({{ now }} AS " + strings.ToUpper(kind) + ")"
	}
	return "{{ now }}"
}

func (l *load) command(c repository.Command, what string) []string {
	if c.SQL.Empty() {
		return nil
	}
	technology := repository.Fold(c.Technology)
	if schemes[technology] == "" && technology != "" && technology != "GENERICSQL" && !slices.Contains(l.technologies, technology) {
		// Its text is not shown, since a script can hold a password.
		l.todof("%s is written in %s, and kmrun runs only SQL there. Run it from your scheduler, or as a program in a KM's step.", what, c.Technology)
		return nil
	}
	if login.MatchString(c.SQL.Text) {
		l.todof("%s may hold a password, so it is not imported. Copy it from ODI, with a variable in the password's place.", what)
		return nil
	}
	at := place{what: what, script: true, connection: cmp.Or(l.table.Connection, l.connection)}
	if c.Schema != nil {
		in := l.schemas[c.Schema]
		if in == nil || in.connection != at.connection {
			l.todof("%s runs in %s, and kmrun runs it only on the target's connection. In ODI it is: %s", what, c.Schema.Name, quoted(c.SQL))
			return nil
		}
		defer func(own *schema) { l.targetSchema = own }(l.targetSchema)
		l.targetSchema = in
	}
	return []string{l.sql(c.SQL, at)}
}
