package docs

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
)

// sql traces one of a mapping's expressions.
func (t tracer) sql(sql mapping.SQL, s *scope) Lineage { return t.clause("SELECT ", sql, s) }

// clause traces SQL that makes a statement with the given start.
func (t tracer) clause(start string, sql mapping.SQL, s *scope) Lineage {
	if sql.Text == "" {
		return Lineage{}
	}
	text := t.written(sql)
	tokens := sqltext.Tokens(text)
	// Most expressions are one column, which needs no parser.
	if len(tokens) == 3 && tokens[0].IsName() && tokens[1].Is(".") && tokens[2].IsName() {
		return s.path([]string{tokens[0].Text, tokens[2].Text})
	}
	root, parsed := t.trees[start+text]
	if !parsed {
		root = t.parse(start + text)
		t.trees[start+text] = root
	}
	if root != nil {
		return t.expr(root, s)
	}
	l := Lineage{Unknown: "Its SQL could not be parsed, so only the names in it were matched. What else it reads is not known."}
	at := func(i int) sqltext.Token {
		if i < 0 || i >= len(tokens) {
			return sqltext.Token{Kind: sqltext.Symbol}
		}
		return tokens[i]
	}
	for i, token := range tokens {
		switch {
		case !token.IsName() || at(i-1).Is(".") || at(i+1).Is("("):
		case at(i+1).Is(".") && at(i+2).IsName() && s.relation(token.Text) != nil:
			l = l.with(s.path([]string{token.Text, at(i + 2).Text}))
		case !flow.NamesNoColumn(at, i):
			found, _, _ := s.known(token.Text)
			l = l.with(found)
		}
	}
	return l
}

// query traces a source's query. One that cannot be parsed may read any column of the known tables that it names.
func (t tracer) query(sql mapping.SQL) *relation {
	if root := t.parse(t.written(sql)); root != nil {
		return t.selectOf(root, nil)
	}
	l := Lineage{Unknown: "Its query could not be parsed, so which tables and columns it reads is not known."}
	for _, table := range t.project.KnownTables(sql, t.connection) {
		nodes := t.table(table, nil)
		t.read(nodes)
		for _, n := range nodes {
			l.From = append(l.From, Origin{Node: n.index})
		}
	}
	r := &relation{rest: func(string) Lineage { return l.with() }}
	r.use("query", l.with())
	return r
}

// expr traces all the expressions in a tree.
func (t tracer) expr(e tree, s *scope) Lineage {
	var parts []Lineage
	switch e.text("class") {
	case "COLUMN_REF":
		return s.path(e.texts("column_names"))
	case "STAR", "POSITIONAL_REFERENCE":
		r := &relation{}
		t.star(e, s, r)
		return r.whole()
	case "SUBQUERY":
		r := t.selectOf(e.at("subquery", "node"), s)
		parts = append(parts, t.expr(e.at("child"), s))
		if e.text("subquery_type") != "EXISTS" {
			parts = append(parts, r.whole())
		}
		for _, use := range r.uses {
			parts = append(parts, use.indirect())
		}
		return Lineage{}.with(parts...)
	case "LAMBDA":
		// With a constant after it, the arrow takes a field from JSON.
		if e.at("expr").text("class") != "CONSTANT" {
			return t.expr(e.at("expr"), &scope{parameters: namesIn(e.at("lhs")), outer: s})
		}
	}
	for _, child := range e.children() {
		parts = append(parts, t.expr(child, s))
	}
	return Lineage{}.with(parts...)
}

func namesIn(e tree) []string {
	names := e.texts("column_names")
	for _, child := range e.children() {
		names = append(names, namesIn(child)...)
	}
	return names
}

// selectOf traces a SELECT or a set operation.
func (t tracer) selectOf(q tree, outer *scope) *relation {
	s := &scope{outer: outer, tables: map[string]*relation{}}
	for _, with := range q.at("cte_map").list("map") {
		s.tables[strings.ToLower(with.text("key"))] = t.selectOf(with.at("value", "query_node"), s).renamed("", with.at("value").texts("aliases"))
	}
	var r *relation
	switch q.text("type") {
	case "SELECT_NODE":
		r = t.plainSelect(q, s)
	case "SET_OPERATION_NODE":
		r = t.setOperation(q, s)
	case "RECURSIVE_CTE_NODE":
		r = t.recursive(q, s)
	default:
		r = (&relation{}).opaque("Its query has a part whose columns are not known.")
	}
	// ORDER BY decides nothing about a table's rows, unless only the first ones are taken.
	order, cut := Lineage{}, false
	for _, modifier := range q.list("modifiers") {
		on := modifier.list("distinct_on_targets")
		switch kind := modifier.text("type"); {
		case kind == "ORDER_MODIFIER":
			for _, item := range modifier.list("orders") {
				order = order.with(t.sortItem(item.at("expression"), r, s))
			}
		case kind == "DISTINCT_MODIFIER" && len(on) == 0:
			r.use("distinct", r.whole())
		default:
			cut = true
			for _, e := range on {
				r.use("distinct on", t.sortItem(e, r, s))
			}
		}
	}
	if cut {
		r.use("order by", order)
	}
	return r
}

// item traces an expression that may also be the number of one of a SELECT's columns.
func (t tracer) item(e tree, r *relation, s *scope) Lineage {
	if i := e.position(); i >= 0 && i < len(r.columns) && r.rest == nil {
		return r.columns[i].Lineage
	}
	return t.expr(e, s)
}

// sortItem is item for ORDER BY and DISTINCT ON, where a name is first of all one of the SELECT's own.
func (t tracer) sortItem(e tree, r *relation, s *scope) Lineage {
	if names := e.texts("column_names"); len(names) == 1 {
		if l, found := r.known(names[0]); found {
			return l
		}
	}
	return t.item(e, r, s)
}

func (t tracer) plainSelect(q tree, s *scope) *relation {
	r := &relation{}
	s.aliases, s.merged = &relation{}, &relation{}
	t.from(q.at("from_table"), s, r)
	r.use("filter", t.expr(q.at("where_clause"), s))
	for _, e := range q.list("select_list") {
		if e.text("class") == "STAR" {
			t.star(e, s, r)
			continue
		}
		l, name := t.expr(e, s), e.text("alias")
		if name != "" {
			s.aliases.add(name, l)
		} else if parts := e.texts("column_names"); len(parts) > 0 {
			name = parts[len(parts)-1]
		}
		r.add(name, l)
		if q.text("aggregate_handling") == "FORCE_AGGREGATES" && e.text("class") == "COLUMN_REF" {
			r.use("group by", l)
		} else if q.text("aggregate_handling") == "FORCE_AGGREGATES" {
			r.use("group by all, unless it is aggregated", l)
		}
	}
	for _, e := range q.list("group_expressions") {
		r.use("group by", t.item(e, r, s))
	}
	r.use("having", t.expr(q.at("having"), s))
	r.use("qualify", t.expr(q.at("qualify"), s))
	return r
}

// star adds the columns that a * stands for.
func (t tracer) star(e tree, s *scope, to *relation) {
	for len(s.relations) == 0 && s.outer != nil {
		s = s.outer
	}
	relations, merged := s.relations, s.merged
	if alias := e.text("relation_name"); alias != "" {
		relations, merged = []*relation{s.relation(alias)}, nil
		if relations[0] == nil { // the fields of a struct
			l := s.name(alias)
			relations[0] = &relation{rest: func(string) Lineage { return l }}
		}
	}
	changed, renames := &relation{}, map[string]string{}
	for _, item := range e.list("replace_list") {
		changed.add(item.text("key"), t.expr(item.at("value"), s))
	}
	for _, item := range e.list("rename_list") {
		renames[fold(item.at("key").text("column"))] = item.text("value")
	}
	left := map[string]bool{}
	for _, name := range e.texts("exclude_list") {
		left[fold(name)] = true
	}
	for _, item := range e.list("qualified_exclude_list") {
		left[fold(item.text("table"))+"."+fold(item.text("column"))] = true
	}
	for _, r := range relations {
		if e.at("expr") != nil || e.text("class") != "STAR" {
			r = r.opaque("Its query chooses columns by a pattern or a number, and which ones is not known.")
		}
		for _, c := range r.columns {
			key := fold(c.name)
			if left[key] || left[fold(r.alias)+"."+key] {
				continue
			}
			l := c.with(r.via)
			if merged != nil {
				if both, found := merged.known(c.name); found {
					l, left[key] = both, true
				}
			}
			if replaced, found := changed.known(c.name); found {
				l = replaced
			}
			to.add(cmp.Or(renames[key], c.name), l)
		}
		if earlier := to.rest; r.rest != nil && earlier == nil {
			to.rest = r.rest
		} else if r.rest != nil {
			l := Lineage{Unknown: "Which table behind a * has the column is not known."}.with(earlier(""), r.rest(""))
			to.rest = func(string) Lineage { return l }
		}
	}
	// What is replaced or renamed in a table whose columns are not known has yet to be listed.
	for _, c := range changed.columns {
		if _, listed := to.known(c.name); !listed {
			to.add(c.name, c.Lineage)
		}
	}
	for _, item := range e.list("rename_list") {
		if _, listed := to.known(item.text("value")); !listed {
			to.add(item.text("value"), s.name(item.at("key").text("column")))
		}
	}
}

// from adds the tables of a FROM to the scope, and what decides their rows to the SELECT.
func (t tracer) from(f tree, s *scope, to *relation) {
	var r *relation
	alias := f.text("alias")
	switch f.text("type") {
	case "EMPTY":
		return
	case "JOIN":
		t.from(f.at("left"), s, to)
		sides := len(s.relations)
		t.from(f.at("right"), s, to)
		joinTables(f, s, sides, to)
		to.use("join", t.expr(f.at("condition"), s))
		return
	case "BASE_TABLE":
		r, alias = t.baseTable(f, s), cmp.Or(alias, f.text("table_name"))
	case "SUBQUERY":
		r = t.selectOf(f.at("subquery", "node"), s)
	case "EXPRESSION_LIST":
		r = &relation{}
		rows, _ := f["values"].([]any)
		for _, row := range rows {
			for i, e := range treesIn(row) {
				if i == len(r.columns) {
					r.add("", Lineage{})
				}
				r.columns[i].Lineage = r.columns[i].with(t.expr(e, s))
			}
		}
	case "TABLE_FUNCTION":
		r, alias = t.function(f.at("function"), s), cmp.Or(alias, f.at("function").text("function_name"))
	default: // such as PIVOT
		inner, source := &scope{outer: s, merged: &relation{}}, &relation{}
		if f.at("source") != nil {
			t.from(f.at("source"), inner, source)
			t.star(tree{"class": "STAR"}, inner, source)
		}
		r = source.opaque("Its query has a " + f.text("type") + ", and how that makes its columns is not known.")
	}
	to.uses = addUses(to.uses, r.uses...)
	s.relations = append(s.relations, r.renamed(alias, f.texts("column_name_alias")))
}

// joinTables notes the columns of USING or of a natural join. The scope's relations from sides on are its right side.
func joinTables(f tree, s *scope, sides int, to *relation) {
	left, right := &scope{relations: s.relations[:sides], merged: s.merged}, &scope{relations: s.relations[sides:]}
	names := f.texts("using_columns")
	for i, r := range s.relations {
		if f.text("ref_type") != "NATURAL" {
			break
		}
		if r.rest != nil {
			to.use("join", r.opaque("Which columns a natural join compares is not known.").whole())
		}
		for _, c := range r.columns {
			if _, shared, _ := left.known(c.name); shared && i >= sides {
				names = append(names, c.name)
			}
		}
	}
	for _, name := range names {
		first, second := left.name(name), right.name(name)
		both := first.with(second)
		to.use("join", both)
		l := cmp.Or(map[string]*Lineage{"FULL": &both, "RIGHT": &second}[f.text("join_type")], &first)
		if i, again := s.merged.places[name]; again {
			s.merged.columns[i].Lineage = *l
		} else {
			s.merged.add(name, *l)
		}
	}
}

func (t tracer) baseTable(f tree, s *scope) *relation {
	name := dialect.TableName{Schema: f.text("schema_name"), Name: f.text("table_name")}
	for ; s != nil && name.Schema == ""; s = s.outer {
		if r := s.tables[strings.ToLower(name.Name)]; r != nil {
			return r
		}
	}
	table := &mapping.Table{Connection: t.connection, Name: name}
	if len(t.project.Writers(table)) > 0 {
		return t.read(t.table(table, nil))
	}
	key := mapping.SameTable(t.connection, name)
	entry, asked := t.entries[key]
	if !asked {
		entry = t.catalog.Table(table)
		t.entries[key] = entry
	}
	switch {
	case entry == nil && name.Schema == "" && filepath.Ext(name.Name) != "": // DuckDB reads a file by such a name
		return t.read(t.file(&mapping.File{Path: name.Name}, nil))
	case entry == nil:
		return t.read(t.table(table, nil))
	}
	if found := (&mapping.Table{Connection: t.connection, Name: entry.Name}); len(t.project.Writers(found)) > 0 {
		return t.read(t.table(found, nil))
	}
	nodes := t.table(table, nil)
	nodes[0].learn(entry.Columns, entry)
	return t.read(nodes)
}

// function traces a function in FROM.
func (t tracer) function(call tree, s *scope) *relation {
	name, arguments := call.text("function_name"), call.list("arguments")
	if slices.Contains([]string{"read_csv", "read_csv_auto", "read_parquet", "read_json", "read_json_auto"}, name) && len(arguments) > 0 {
		if path := arguments[0].at("expression", "literal").text("text"); path != "" {
			return t.read(t.file(&mapping.File{Path: path}, nil))
		}
	}
	l := t.expr(call, s)
	if name != "unnest" {
		l.Unknown = "It comes from the function " + name + ", and what that reads is not known."
	}
	return &relation{rest: func(string) Lineage { return l }}
}

func (t tracer) setOperation(q tree, s *scope) *relation {
	var members []*relation
	for _, child := range q.list("children") {
		members = append(members, t.selectOf(child, s))
	}
	kind := q.text("setop_type")
	r := members[0]
	switch kind {
	case "UNION_BY_NAME":
		r = unionByName(members)
	case "UNION":
		r = unionByPlace(members)
	default:
		for _, member := range members {
			r.uses = addUses(r.uses, member.uses...)
			r.use(strings.ToLower(kind), member.whole())
		}
	}
	if strings.HasPrefix(kind, "UNION") && q["setop_all"] != true {
		r.use("distinct", r.whole())
	}
	return r
}

func unionByPlace(members []*relation) *relation {
	union := members[0].renamed("", nil)
	for _, member := range members[1:] {
		union.uses = addUses(union.uses, member.uses...)
		if union.rest == nil && member.rest == nil && len(union.columns) == len(member.columns) {
			for i, c := range member.columns {
				union.columns[i].Lineage = union.columns[i].with(c.Lineage)
			}
			continue
		}
		l := member.opaque("A union matches columns by their order, which is not known.").whole()
		for i := range union.columns {
			union.columns[i].Lineage = union.columns[i].with(l)
		}
		if rest := union.rest; rest != nil {
			union.rest = func(name string) Lineage { return rest(name).with(l) }
		}
	}
	return union
}

// recursive traces a WITH query that reads itself, until another round finds nothing new.
func (t tracer) recursive(q tree, s *scope) *relation {
	size := func(r *relation) (n int) {
		for _, c := range r.columns {
			n += len(c.From) + len(c.Via)
		}
		return n
	}
	r := t.selectOf(q.at("left"), s).renamed("", q.texts("aliases"))
	for before := -1; size(r) > before; {
		before, s.tables[strings.ToLower(q.text("cte_name"))] = size(r), r
		r = unionByPlace([]*relation{r, t.selectOf(q.at("right"), s)})
	}
	return r
}
