package evolve

import (
	"github.com/kmrun/kmrun/engine/internal/step"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/dialect"
)

// keyCollations names the collations by which the key's columns are matched, or is "" if they have none.
func (p *Evolver) keyCollations() string {
	var names []string
	for _, c := range p.Flow.Key {
		if c.Collation != nil {
			names = append(names, c.Name, c.Collation.Name)
		}
	}
	if names == nil {
		return ""
	}
	return store.Hash(names...)
}

// IndexCollatedKey indexes the key as it is matched, in the first run that matches it that way.
func (p *Evolver) IndexCollatedKey() step.List {
	if past := p.Past(); p.keyCollations() == "" || !p.Keyed() || p.Mapping.Target.Table == nil || past != nil && past.KeyCollations == p.keyCollations() {
		return nil
	}
	name := dialect.Shorten(p.TargetDialect(), p.Target.Name+"_"+p.keyCollations())
	return p.OnTarget().IndexCollatedKey(p.TargetDialect().Ident(name))
}
