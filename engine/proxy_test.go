package engine_test

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kmrun/kmrun/internal/testdb"
)

// proxy stands in front of the tests' own PostgreSQL server, on the loopback interface, and cuts connections to it.
type proxy struct {
	url string
	// trap, if set, is sprung by the next COMMIT.
	trap atomic.Pointer[trap]

	mu    sync.Mutex
	conns []net.Conn
}

// trap cuts a connection at its COMMIT.
type trap struct {
	// lands lets the server have the statement, and loses only its answer.
	lands bool
	// sprung is called just before the cut.
	sprung func()
}

func newProxy(t *testing.T) *proxy {
	address, err := url.Parse(testdb.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := address.Host
	address.Host = listener.Addr().String()
	p := &proxy{url: address.String()}
	t.Cleanup(func() {
		_ = listener.Close()
		p.cut()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(t, client, server)
		}
	}()
	return p
}

func (p *proxy) serve(t *testing.T, client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return // the client sees a cut connection
	}
	p.mu.Lock()
	p.conns = append(p.conns, client, server)
	p.mu.Unlock()
	var awaitsAnswer atomic.Pointer[trap]
	go relay(client, server, func(message []byte) *trap {
		if !bytes.Contains(message, []byte("COMMIT\x00")) {
			return nil
		}
		next := p.trap.Swap(nil)
		if next != nil && next.lands {
			awaitsAnswer.Store(next)
			return nil
		}
		return next
	})
	relay(server, client, func([]byte) *trap { return awaitsAnswer.Load() })
}

// relay copies one direction of a connection until it ends or meets a trap.
func relay(from, to net.Conn, trapFor func([]byte) *trap) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if met := trapFor(buffer[:n]); met != nil {
			met.sprung()
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// cut ends every connection.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close() // it may have ended already
	}
	p.conns = nil
}
