package translate

import (
	"regexp"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
	"github.com/kmrun/kmrun/internal/sqltext"
)

var errorLimit = regexp.MustCompile(`^(0|[1-9]\d{0,9}|(100|[1-9]?\d)%)$`)

// writeChecks turns flow control into checks. Without it, a bad row fails the load in ODI as it does in kmrun.
func (l *load) writeChecks() {
	if !l.strategy.flowControl || l.target.Datastore == nil {
		return
	}
	limit := project.Setting{Name: "max_errors", Value: "unlimited"}
	if given := l.target.MaxErrors; errorLimit.MatchString(given) {
		limit.Value, limit.Bare = given, decimalNumber.MatchString(given)
	} else if given != "" {
		l.todof("The error limit is %s, which is no count or percentage. Set max_errors.", given)
	}
	l.file.CKM.Options = []project.Setting{limit}
	if l.strategy.recycle {
		l.file.CKM.Options = append(l.file.CKM.Options, yes("recycle"))
	}
	d, names := l.target.Datastore, namer{}
	if d.Undescribed && !d.Temporary {
		l.todof("It has flow control, and the rules of %s are not in the export. Import its model's export too, or add checks.", d.Name)
	}
	add := func(check project.Check, columns []string) {
		if !l.mapped(columns...) {
			l.notef("The rule %s is not checked, since the mapping does not load all of its columns.", check.Name)
			return
		}
		if check.Name != "" {
			check.Name = names.claim(slug(check.Name))
		}
		l.file.Checks = append(l.file.Checks, check)
	}
	if columns := l.mandatory(); columns != nil {
		add(project.Check{NotNull: columns}, nil)
	}
	for _, key := range d.Keys {
		columns := columnNames(key.Columns)
		ownNumber := l.strategy.ikm == "scd2" && !l.mapped(columns...)
		if key.Checked && !ownNumber && !slices.Equal(slices.Sorted(slices.Values(columns)), slices.Sorted(slices.Values(l.file.Key))) {
			add(project.Check{Name: key.Name, Unique: columns}, columns)
		}
	}
	for _, reference := range d.References {
		if check, ok := l.referenceCheck(reference, l.table.Connection); reference.Checked && ok {
			l.parents[check.References] = l.datastore(reference.Parent)
			add(check, check.Columns)
		} else if reference.Checked {
			l.todof("ODI checks the reference %s, which is an expression, or whose parent is a file or is not in the export. Add it to checks.", reference.Name)
		}
	}
	for _, condition := range d.Conditions {
		if condition.Checked && !condition.Filter && !condition.SQL.Empty() {
			e := withoutAliases(condition.SQL, d)
			add(project.Check{Name: condition.Name, Message: condition.Message, Condition: l.sql(e, place{what: "The rule " + condition.Name})}, columnsIn(e, d))
		}
	}
}

// mandatory lists the loaded columns that flow control checks for NULL. The key's need no check of their own.
func (l *load) mandatory() []string {
	var columns []string
	for _, a := range l.target.Attributes() {
		c := l.target.Datastore.Column(a.Name)
		checked := c != nil && c.Mandatory && c.CheckFlow
		if a.CheckNotNull != nil {
			checked = *a.CheckNotNull
		}
		if name := columnName(a.Name); checked && l.mapped(name) && !slices.Contains(l.file.Key, name) {
			addOnce(&columns, name)
		}
	}
	return columns
}

func columnsIn(e repository.Expr, d *repository.Datastore) []string {
	var columns []string
	for token := range sqltext.All(e.Text) {
		if c := d.Column(token.Text); c != nil && token.IsName() {
			columns = append(columns, columnName(c.Name))
		}
	}
	return columns
}
