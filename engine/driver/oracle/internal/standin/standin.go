// Package standin lets a test put a connector of its own behind an oracle:// URL, since few machines have a server.
package standin

import (
	"database/sql/driver"
	"sync"
)

var connectors sync.Map

// Put answers for a host until remove is called.
func Put(host string, c driver.Connector) (remove func()) {
	connectors.Store(host, c)
	return func() { connectors.Delete(host) }
}

// Get returns what answers for a host, or nil.
func Get(host string) driver.Connector {
	stored, _ := connectors.Load(host)
	c, _ := stored.(driver.Connector)
	return c
}
