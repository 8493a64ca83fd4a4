package engine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kmrun/kmrun/internal/testdb"
)

// lakeTrial is a scenario whose target is on Trino, behind a proxy. Its source and its state are on PostgreSQL.
type lakeTrial struct {
	*trial
	// trap, if set, is sprung by the next statement that writes the target, when its intent is stored and it has not yet
	// started. Calling finish runs it to its end. Whatever the trap does, the client never hears of the statement again.
	trap atomic.Pointer[func(finish func())]
}

func (s scenario) startOnLake(t *testing.T) *lakeTrial {
	t.Parallel()
	lake, err := url.Parse(testdb.Trino(t))
	if err != nil {
		t.Fatal(err)
	}
	tr, state := &lakeTrial{}, testdb.Postgres(t)
	proxy := httptest.NewServer(tr.proxy(lake.Host))
	t.Cleanup(proxy.Close)
	lake.Host = proxy.Listener.Addr().String()
	tr.trial = s.start(t, state)
	// The target is not spelled as the catalog has it, which recovery must not rely on.
	for name, text := range map[string]string{
		"kmrun.yaml":      fmt.Sprintf("connections: {warehouse: %q, other: %[1]q, lake: %q}\nstate: warehouse", state, lake),
		"mappings/t.yaml": strings.Replace(s.mapping, "target: dw.t", "target: {connection: lake, table: DW.T}", 1),
	} {
		tr.must(os.WriteFile(filepath.Join(tr.dir, name), []byte(text), 0o600))
	}
	tr.project = tr.load()
	return tr
}

var writesTarget = regexp.MustCompile(`^(INSERT|MERGE) INTO "dw"\."t"`)

func (tr *lakeTrial) proxy(server string) http.HandlerFunc {
	// The Host header stays, so that the server's addresses lead back here.
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", server },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }}
	var armed atomic.Bool
	var trapped atomic.Value
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a client that has died sends no more
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case writesTarget.Match(body):
			armed.Store(tr.trap.Load() != nil)
		case r.Method == http.MethodGet && armed.CompareAndSwap(true, false):
			trapped.Store(r.URL.Path)
			(*tr.trap.Swap(nil))(func() { pollToTheEnd(forward, r.URL.Path) })
		}
		if r.Method == http.MethodGet && trapped.Load() == r.URL.Path {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}
}

func pollToTheEnd(server http.Handler, address string) {
	for address != "" {
		response := httptest.NewRecorder()
		server.ServeHTTP(response, httptest.NewRequestWithContext(context.Background(), http.MethodGet, address, nil))
		var answer struct{ NextURI string }
		_ = json.Unmarshal(response.Body.Bytes(), &answer) // a statement that the server has forgotten is at its end
		address = answer.NextURI
	}
}

func (tr *lakeTrial) onLake(sql string) []string {
	tr.Helper()
	var rows lines
	if err := tr.project.Query(tr.Context(), "lake", sql, &rows); err != nil && !strings.Contains(err.Error(), "_NOT_FOUND") {
		tr.Fatal(err)
	}
	return slices.Sorted(slices.Values(rows))
}

// finish runs the mapping with no fault.
func (tr *lakeTrial) finish() counts {
	tr.Helper()
	c := tr.run(tr.options())
	tr.expectDone()
	return c
}

func (tr *lakeTrial) expectDone() {
	tr.Helper()
	tr.expect("target", tr.onLake(tr.got), tr.query(tr.want))
	tr.expect("work tables", tr.onLake("SHOW TABLES FROM kmrun LIKE 'w!_%' ESCAPE '!'"), nil)
	tr.expect("intents", tr.query("SELECT state FROM kmrun.state WHERE mapping = '/intent'"), nil)
}

// killAtTheWrite kills a run between its intent and its write. It gives the function that lets the write go ahead.
func (tr *lakeTrial) killAtTheWrite() (finish func()) {
	tr.Helper()
	sprung := make(chan func(), 1)
	children := make(chan *child, 1)
	tr.trap.Store(new(func(finish func()) {
		_ = (<-children).Process.Kill() // await finds out
		sprung <- finish
	}))
	child := tr.spawn(tr.options().Now, 0)
	if children <- child; !tr.await(child) {
		tr.Fatal("the run wrote nothing")
	}
	return <-sprung
}
