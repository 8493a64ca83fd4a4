package reverse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

const tableRKM = "sql"

// catalog is a connection whose tables are being described.
type catalog struct {
	*job
	connection string
	dialect    dialect.Dialect
	session    driver.Session
	// defaultSchema is set once a pattern has needed it.
	defaultSchema string
	chosen        []*choice
}

// choice is a table that a name, a pattern or a model asks for.
type choice struct {
	name dialect.TableName
	// bare means that the user left its schema out, and so does a new model.
	bare, byPattern bool
	model           *mapping.Model
	table           *dialect.Table
	facts           *facts
	notes           []string
}

func (j *job) withCatalog(ctx context.Context, connection string, choose func(*catalog) error) error {
	d, err := j.Connections.Dialect(connection)
	if err != nil {
		return err
	}
	s, err := j.Connections.Session(ctx, connection)
	if err != nil {
		return err
	}
	defer s.Close()
	c := &catalog{job: j, connection: connection, dialect: d, session: s}
	if err := choose(c); err != nil {
		return err
	}
	if err := c.lookUp(ctx); err != nil {
		return err
	}
	if err := c.study(ctx); err != nil {
		return err
	}
	return c.record()
}

func (j *job) refreshTables(ctx context.Context, connection string, models []*mapping.Model) error {
	return j.withCatalog(ctx, connection, func(c *catalog) error {
		for _, model := range models {
			c.chosen = append(c.chosen, &choice{name: model.Table.Name, model: model})
		}
		return nil
	})
}

func (j *job) describeTables(ctx context.Context) error {
	return j.withCatalog(ctx, cmp.Or(j.Connection, mapping.DefaultConnection), func(c *catalog) error {
		if len(j.Tables) == 0 {
			return c.choose(ctx, "*")
		}
		var errs diag.List
		for _, written := range j.Tables {
			errs.Add(c.choose(ctx, written))
		}
		return errs.Err()
	})
}

// choose adds the tables that a name or a pattern stands for, and those that only their models still know.
func (c *catalog) choose(ctx context.Context, written string) error {
	name, err := c.Project.ParseTable(written)
	if err != nil {
		return err
	}
	bare := name.Schema == ""
	if !strings.ContainsAny(written, "*?") {
		c.chosen = append(c.chosen, &choice{name: name, bare: bare, model: c.Project.TableModel(c.connection, name)})
		return nil
	}
	if err := c.findHome(ctx); err != nil {
		return err
	}
	schema, table := wildcards(cmp.Or(name.Schema, c.defaultSchema)), wildcards(name.Name)
	listed, err := c.list(ctx, cmp.Or(name.Schema, c.defaultSchema))
	if err != nil {
		return err
	}
	before := len(c.chosen)
	for _, entry := range listed {
		own := strings.EqualFold(entry.Name.Schema, c.Project.WorkSchema) && !strings.EqualFold(name.Schema, c.Project.WorkSchema)
		if !own && schema.MatchString(entry.Name.Schema) && table.MatchString(entry.Name.Name) {
			c.chosen = append(c.chosen, &choice{name: entry.Name, bare: bare, byPattern: true})
		}
	}
	for _, model := range c.Project.Models {
		if t := model.Table; t != nil && model.Reversed() && t.Connection == c.connection &&
			schema.MatchString(cmp.Or(t.Name.Schema, c.defaultSchema)) && table.MatchString(t.Name.Name) {
			c.chosen = append(c.chosen, &choice{name: t.Name, model: model})
		}
	}
	if len(c.chosen) == before {
		return c.unknown(ctx, written, func(n dialect.TableName) string { return n.Schema + ".*" })
	}
	return nil
}

// list asks for one schema if it can, since a server may have very many.
func (c *catalog) list(ctx context.Context, schema string) ([]driver.Listed, error) {
	if !strings.ContainsAny(schema, "*?") {
		if listed, err := c.session.List(ctx, schema, ""); err != nil || len(listed) > 0 {
			return listed, err
		}
	}
	return c.session.List(ctx, "", "")
}

func wildcards(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?is)^` + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, ""))) + `$`)
}

func (c *catalog) findHome(ctx context.Context) error {
	if c.defaultSchema != "" {
		return nil
	}
	k, err := c.bind(c.chosenRKM(nil, tableRKM), "", c.dialect, c.session)
	if err == nil {
		err = k.run(ctx, module.Prepare)
	}
	if err == nil && len(k.context.Results["default_schema"]) > 0 {
		c.defaultSchema = k.context.Results["default_schema"][0]["table_schema"]
	}
	return err
}

func (c *catalog) unknown(ctx context.Context, written string, spell func(dialect.TableName) string) error {
	listed, err := c.session.List(ctx, "", "")
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, entry := range listed {
		if entry.Name.Schema != c.Project.WorkSchema {
			known[spell(entry.Name)] = true
		}
	}
	return diag.Invalidf(diag.Pos{}, "no table of connection %s matches %s", c.connection, written).
		WithHint("%s", cmp.Or(diag.Suggest(written, slices.Sorted(maps.Keys(known))), "the connection has no tables; name another with --connection"))
}

// lookUp reads the chosen tables in one go, and leaves one choice for each.
func (c *catalog) lookUp(ctx context.Context) error {
	names := make([]dialect.TableName, len(c.chosen))
	for i, choice := range c.chosen {
		names[i] = choice.name
	}
	tables, err := c.session.Tables(ctx, names)
	if err != nil {
		return fmt.Errorf("connection %s: %w", c.connection, err)
	}
	var errs diag.List
	var distinct []*choice
	seen := map[dialect.TableName]*choice{}
	for i, choice := range c.chosen {
		choice.table = tables[i]
		if choice.table != nil {
			choice.name = choice.table.Name
			choice.model = cmp.Or(choice.model, c.Project.TableModel(c.connection, choice.name))
			if choice.model == nil && (choice.bare || choice.name.Schema == c.defaultSchema) {
				choice.model = c.Project.TableModel(c.connection, dialect.TableName{Name: choice.name.Name})
			}
		}
		switch first := seen[choice.name]; {
		case choice.table == nil && choice.model == nil:
			errs.Add(c.unknown(ctx, choice.name.String(), dialect.TableName.String))
		case first != nil:
			first.byPattern, first.model = first.byPattern && choice.byPattern, cmp.Or(first.model, choice.model)
		default:
			seen[choice.name], distinct = choice, append(distinct, choice)
		}
	}
	c.chosen = distinct
	return errs.Err()
}

// study runs each RKM once, for all the tables that use it with the same options.
func (c *catalog) study(ctx context.Context) error {
	groups := map[string][]*choice{}
	for _, choice := range c.chosen {
		if choice.table != nil {
			choice.facts = factsOf(choice.table, c.dialect)
			use := c.chosenRKM(choice.model, tableRKM)
			key := use.Name.Text + mapping.Value{Fields: use.Options}.Canonical()
			groups[key] = append(groups[key], choice)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		group := groups[key]
		k, err := c.bind(c.chosenRKM(group[0].model, tableRKM), "", c.dialect, c.session)
		if err != nil {
			return err
		}
		byName, schemas := map[dialect.TableName]*facts{}, map[string]bool{}
		for _, choice := range group {
			byName[choice.name], schemas[choice.name.Schema] = choice.facts, true
		}
		k.context.Schemas = slices.Sorted(maps.Keys(schemas))
		if err := k.describe(ctx, func(row module.Row) *facts {
			return byName[dialect.TableName{Schema: row["table_schema"], Name: row["table_name"]}]
		}); err != nil {
			return err
		}
		group[0].notes = k.notes
	}
	return nil
}
