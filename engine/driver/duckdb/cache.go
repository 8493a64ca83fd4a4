package duckdb

import (
	"maps"
	"slices"
	"strings"
	"sync"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/kmrun/kmrun/engine/dialect"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// catalogCache remembers the catalog, which DuckDB can only list as a whole. That is safe because no other process can
// have the file open for writing, so every change is a statement that passes through a session.
type catalogCache struct {
	mu      sync.Mutex
	entries entries // nil before the first reading
	stale   changes // since that reading
}

// changes are the tables whose definitions statements may have changed, by their lower-case names.
type changes struct {
	all   bool
	names map[string]bool
}

func (c *changes) note(kind capi.StatementType, sql string) {
	switch kind {
	case capi.StatementTypeSelect, capi.StatementTypeInsert, capi.StatementTypeUpdate, capi.StatementTypeDelete,
		capi.StatementTypeMergeInto, capi.StatementTypeTransaction, capi.StatementTypeSet, capi.StatementTypeCopy,
		capi.StatementTypeAnalyze, capi.StatementTypeVacuum:
	case capi.StatementTypeCreate, capi.StatementTypeAlter, capi.StatementTypeDrop:
		tokens := sqltext.Tokens(sql)
		// Only these reach tables that they do not name.
		c.all = c.all || kind != capi.StatementTypeCreate && slices.ContainsFunc(tokens, func(t sqltext.Token) bool {
			return t.Is("cascade") || t.Is("index") || t.Is("schema")
		})
		// What is named after this point is only read.
		for _, token := range tokens {
			if token.Is("as") || token.Is("(") {
				break
			}
			c.add(changes{names: map[string]bool{strings.ToLower(token.Text): true}, all: token.Kind == sqltext.String})
		}
	default:
		c.all = true
	}
}

func (c *changes) add(more changes) {
	if c.names == nil && len(more.names) > 0 {
		c.names = map[string]bool{}
	}
	c.all = c.all || more.all
	maps.Copy(c.names, more.names)
}

func (c *changes) touch(names []dialect.TableName) bool {
	return c.all || slices.ContainsFunc(names, func(name dialect.TableName) bool { return c.names[strings.ToLower(name.Name)] })
}

// forget must be called after changes have been committed, before anyone is told so.
func (c *catalogCache) forget(changed changes) {
	if changed.all || changed.names != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stale.add(changed)
	}
}

// get returns entries that are up to date for the given names, reading them again if it has to.
func (c *catalogCache) get(names []dialect.TableName, read func() (entries, error)) (entries, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || c.stale.touch(names) {
		fresh, err := read()
		if err != nil {
			return nil, err
		}
		c.entries, c.stale = fresh, changes{}
	}
	return c.entries, nil
}
