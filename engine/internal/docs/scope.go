package docs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
)

// with adds what other values depend on.
func (l Lineage) with(others ...Lineage) Lineage {
	from, via := [][]Origin{l.From}, [][]Origin{l.Via}
	for _, other := range others {
		from, via, l.Unknown = append(from, other.From), append(via, other.Via), cmp.Or(l.Unknown, other.Unknown)
	}
	l.From, l.Via = once(slices.Concat(from...)), once(slices.Concat(via...))
	return l
}

func once(origins []Origin) []Origin {
	if len(origins) < 2 {
		return origins
	}
	seen := map[Origin]bool{}
	return slices.DeleteFunc(origins, func(o Origin) bool {
		repeated := seen[o]
		seen[o] = true
		return repeated
	})
}

// indirect is the lineage of a value whose row is chosen by this one.
func (l Lineage) indirect() Lineage {
	return Lineage{Via: once(slices.Concat(l.From, l.Via)), Unknown: l.Unknown}
}

// addUses keeps one use for each role, and none that reads nothing.
func addUses(uses []Use, more ...Use) []Use {
	uses = slices.Clone(uses)
	for _, use := range more {
		if i := slices.IndexFunc(uses, func(u Use) bool { return u.Role == use.Role && u.Rows == use.Rows }); i >= 0 {
			uses[i].Lineage = uses[i].with(use.Lineage)
		} else if len(use.From)+len(use.Via) > 0 || use.Unknown != "" {
			uses = append(uses, use)
		}
	}
	return uses
}

// relation is a table, a query or a source of a mapping.
type relation struct {
	alias   string
	columns []output
	// places has each column's place under its name, and under its folded name.
	places map[string]int
	// rest is set if the relation may have further columns. It traces one of those, or with no name any of them.
	rest func(name string) Lineage
	// uses decide which rows it has, and via which of those a join takes.
	uses []Use
	via  Lineage
}

type output struct {
	name string
	Lineage
}

func (r *relation) add(name string, l Lineage) {
	if r.places == nil {
		r.places = map[string]int{}
	}
	for _, key := range []string{name, "\x00" + fold(name)} {
		if _, taken := r.places[key]; !taken {
			r.places[key] = len(r.columns)
		}
	}
	r.columns = append(r.columns, output{name, l})
}

func (r *relation) use(role string, l Lineage) { r.uses = addUses(r.uses, Use{role, true, l}) }

// known finds one of the listed columns.
func (r *relation) known(name string) (Lineage, bool) {
	i, found := r.places[name]
	if !found {
		i, found = r.places["\x00"+fold(name)]
	}
	if !found {
		return Lineage{}, false
	}
	return r.columns[i].with(r.via), true
}

// column finds a column that the relation is said to have.
func (r *relation) column(name string) (Lineage, bool) {
	if l, found := r.known(name); found || r.rest == nil {
		return l, found
	}
	return r.rest(name).with(r.via), true
}

// whole is the lineage of a whole row.
func (r *relation) whole() Lineage {
	var all []Lineage
	for _, c := range r.columns {
		all = append(all, c.Lineage)
	}
	if r.rest != nil {
		all = append(all, r.rest(""))
	}
	return r.via.with(all...)
}

// renamed is a copy whose first columns have the given names.
func (r *relation) renamed(alias string, names []string) *relation {
	if len(names) > 0 && r.rest != nil {
		// Which column has which place is not known, so each name stands for any of them.
		l, copied := r.whole(), &relation{alias: alias, uses: r.uses, rest: r.rest}
		for _, name := range names {
			copied.add(name, l)
		}
		for _, c := range r.columns {
			copied.add(c.name, c.Lineage)
		}
		return copied
	}
	copied := &relation{alias: alias, rest: r.rest, uses: r.uses, via: r.via}
	for i, c := range r.columns {
		if i < len(names) {
			c.name = names[i]
		}
		copied.add(c.name, c.Lineage)
	}
	return copied
}

// opaque is a relation whose columns are made from those of r in a way that is not known.
func (r *relation) opaque(why string) *relation {
	l := Lineage{Unknown: why}.with(r.whole())
	return &relation{uses: r.uses, rest: func(string) Lineage { return l }}
}

// settle gives a query's columns the names that its database has reported, which differ for an expression with no alias.
func (r *relation) settle(fields []*flow.Field) {
	if r.rest != nil || len(fields) != len(r.columns) {
		return
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	*r = *r.renamed(r.alias, names)
}

func unionByName(members []*relation) *relation {
	if len(members) == 1 {
		return members[0]
	}
	in := func(name string) (l Lineage) {
		for _, member := range members {
			part, _ := member.column(name)
			l = l.with(part)
		}
		return l
	}
	union := &relation{}
	for _, member := range members {
		for _, c := range member.columns {
			if _, listed := union.known(c.name); !listed {
				union.add(c.name, in(c.name))
			}
		}
		union.uses = addUses(union.uses, member.uses...)
		if member.rest != nil {
			union.rest = in
		}
	}
	return union
}

// scope holds the names that an expression can use.
type scope struct {
	relations []*relation
	// aliases are the columns of the SELECT so far, tables its WITH queries, and parameters those of a lambda.
	aliases    *relation
	tables     map[string]*relation
	parameters []string
	// merged are the columns of USING, each of which stands for those of both sides.
	merged *relation
	outer  *scope
}

func (s *scope) relation(alias string) *relation {
	for ; s != nil; s = s.outer {
		for _, r := range s.relations {
			if strings.EqualFold(r.alias, alias) {
				return r
			}
		}
	}
	return nil
}

// known finds a name among the listed columns. It also gives the nearer relations that may have it without listing it.
func (s *scope) known(name string) (l Lineage, found bool, open []*relation) {
	for ; s != nil; s = s.outer {
		if slices.Contains(s.parameters, name) {
			return l, true, nil
		}
		for _, r := range slices.Concat([]*relation{s.merged}, s.relations, []*relation{s.aliases}) {
			if r == nil {
				continue
			}
			if l, found = r.known(name); found {
				return l, true, open
			}
		}
		for _, r := range s.relations {
			if r.rest != nil {
				open = append(open, r)
			}
		}
	}
	return l, false, open
}

// name traces a name that has no alias before it.
func (s *scope) name(name string) Lineage {
	l, found, open := s.known(name)
	switch {
	case found && len(open) == 0:
		return l
	case !found && takesNoColumn(name):
		return Lineage{}
	case !found && len(open) == 1:
		l, _ = open[0].column(name)
		return l
	case len(open) > 0:
		for _, r := range open {
			l = l.with(r.rest(""))
		}
		return l.with(Lineage{Unknown: "Which table has the column " + name + " is not known."})
	case s.relation(name) != nil:
		return s.relation(name).whole()
	}
	return Lineage{Unknown: "What the name " + name + " stands for is not known."}
}

func (s *scope) names(names []mapping.Name) (l Lineage) {
	for _, name := range names {
		l = l.with(s.name(name.Text))
	}
	return l
}

// path traces a name of one or more parts: a column, after its table and before the fields of a struct.
func (s *scope) path(parts []string) Lineage {
	for i, part := range parts[:len(parts)-1] {
		if r := s.relation(part); r != nil {
			if l, found := r.column(parts[i+1]); found {
				return l
			}
			return Lineage{Unknown: "No mapping writes " + part + "." + parts[i+1] + ", so where it comes from is not known."}
		}
	}
	if len(parts) > 1 && takesNoColumn(parts[len(parts)-1]) {
		return Lineage{}
	}
	return s.name(parts[0])
}

// takesNoColumn reports whether a word, unless a column has its name, is a function that is written without parentheses.
func takesNoColumn(word string) bool {
	return slices.Contains([]string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "sysdate", "systimestamp",
		"current_user", "session_user", "current_role", "current_schema", "current_catalog", "user", "rownum", "nextval"}, strings.ToLower(word))
}
