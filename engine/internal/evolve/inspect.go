package evolve

import (
	"context"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/core"
	"github.com/kmrun/kmrun/engine/internal/describe"
	"github.com/kmrun/kmrun/engine/internal/job"
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/diag"
)

// inspection is what the catalog says about the target besides its columns. Only views, rebuilds and a declared design
// need it, so the usual run does not ask.
type inspection struct {
	// complete means that the database has listed its roles, and the target's indexes and grants.
	complete bool
	// kind is table, view, materialized view or foreign table. It is empty if the target does not exist.
	kind string
	// definition is a hash of a view's query.
	definition string
	// partitionedBy is "range COLUMN" or "list COLUMN" for a partitioned table.
	partitionedBy string
	// indexes holds each index's columns by its name, with commas between them.
	indexes map[string]string
	grants  []store.Grant
	roles   []string
	// referrers describe the foreign keys of other tables that refer to the target.
	referrers []string
	// customized means that the table has something that a new one would lack, such as a trigger or a policy.
	customized bool
}

func (d designer) inspect(ctx context.Context, catalog job.Catalog) error {
	design, past, stored := d.Mapping.Target.Design, d.PastDesign(), d.OwnTables[d.Target]
	found := &d.found
	if stored != nil {
		found.kind = describe.ViewKind
		if stored.Stored {
			found.kind = describe.TableKind
		}
	}
	declared := len(design.Partitioning)+len(design.Indexes)+len(past.Indexes)+len(past.Grants) > 0
	if len(design.Grants) == 0 && (stored == nil || !declared && !d.Rebuild && !d.Strategy.View) {
		return nil
	}
	var roles []string
	for _, grant := range design.Grants {
		roles = append(roles, strings.ToLower(grant.Role.Text))
	}
	sql := core.NewTargetSQL(d.Description, new(diag.List))
	var query step.List
	if d.Strategy.View && !declared && len(roles) == 0 && !d.Rebuild {
		query = sql.InspectView()
	} else {
		query = sql.Inspect(roles)
	}
	rows, err := sql.Ask(ctx, catalog, query)
	found.indexes = map[string]string{}
	for _, row := range rows {
		switch name, detail := row["name"], row["detail"]; row["fact"] {
		case "complete":
			found.complete = true
		case "kind":
			found.kind, found.definition = name, detail
		case "partitioning":
			found.partitionedBy = name + " " + detail
		case "index":
			found.indexes[name] = detail
		case "grant":
			found.grants = append(found.grants, store.Grant{Role: name, Privilege: detail})
		case "role":
			found.roles = append(found.roles, name)
		case "referrer":
			found.referrers = append(found.referrers, "foreign key "+name+" of "+detail)
		case "customized":
			found.customized = true
		}
	}
	return err
}

// findDependents lists the views that work now and may read the target, on a database that lets a change break them.
// The project's own views are left out, since their mappings follow and replace them.
func (d designer) findDependents(ctx context.Context, catalog job.Catalog) error {
	sql := core.NewTargetSQL(d.Description, new(diag.List))
	rows, err := sql.Ask(ctx, catalog, sql.Dependents())
	for _, row := range rows {
		if _, broken := catalog.Describe(ctx, d.TargetConn, row["query"]); broken == nil {
			d.dependents = append(d.dependents, step.Statement{Name: "try " + row["name"], Pos: d.Mapping.Target.Pos, Connection: d.TargetConn, SQL: row["query"], Probe: true,
				Hint: "view " + row["name"] + " does not fit the new columns of " + d.Target.String() + "; change or drop that view first"})
		}
	}
	return err
}
