package testdb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// TrinoVariable names the folder of a running Trino that tests may use. Command withtrino sets it.
	TrinoVariable = "KMRUN_TEST_TRINO"
	// TrinoAllVariable asks, if it is set, for the tests on Trino that are too slow for every change.
	TrinoAllVariable = "KMRUN_TEST_TRINO_ALL"
	// trinoHomeVariable names the conda prefix that has trino-server, if that is not where .ci/run puts it.
	trinoHomeVariable = "KMRUN_TRINO_HOME"
	// trinoLakes is how many Iceberg catalogs SmallTrino has, and so how many tests can use it at once.
	trinoLakes = 3
)

// TrinoNode says how to run one process of a cluster.
type TrinoNode struct {
	// Java holds options for the JVM, and Settings lines of config.properties.
	Java, Settings []string
	// Lakes counts the Iceberg catalogs, and Lake holds further settings for each.
	Lakes int
	Lake  []string
	// Coordinator is nil for the coordinator itself.
	Coordinator *Server
}

// SmallTrino is a whole cluster in one process, set up to spend little CPU on each of many small statements.
var SmallTrino = TrinoNode{
	Java: []string{"-Xmx3g", "-Xms2g", "-Xmn1g", "-XX:+UseSerialGC", "-XX:+UseTransparentHugePages", "-XX:ReservedCodeCacheSize=400m", "-XX:MetaspaceSize=512m",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"},
	Settings: []string{"task.concurrency=1", "task.min-writer-count=1", "task.max-writer-count=1", "task.scale-writers.enabled=false", "scale-writers=false",
		"query.max-history=20", "query.min-expire-age=15s", "enable-dynamic-filtering=false", "enable-stats-calculator=false",
		"collect-plan-statistics-for-all-queries=false", "optimizer.join-reordering-strategy=NONE",
		// The server walks all the tasks that it remembers five times a second.
		"task.info.max-age=5s", "task.per-operator-cpu-timer-enabled=false", "task.statistics-cpu-timer-enabled=false",
		"redistribute-writes=false", "distributed-sort=false", "optimizer.optimize-hash-generation=false", "failure-detector.enabled=false",
		// Most of a small statement's cost is in the requests between its stages.
		"join-distribution-type=BROADCAST", "use-preferred-write-partitioning=false", "query.execution-policy=all-at-once", "exchange.acknowledge-pages=false",
		"exchange.data-integrity-verification=NONE", "task.status-refresh-max-wait=5s", "task.max-worker-threads=2", "query-results.compression-enabled=false",
		"compiler.specialized-aggregation-loops=false"},
	Lakes: trinoLakes,
	Lake:  []string{"iceberg.extended-statistics.enabled=false", "iceberg.table-statistics-enabled=false", "iceberg.compression-codec=NONE"},
}

// StartTrino starts a Trino process with the Iceberg catalogs lake1, lake2 and so on, and the catalog tpch.
func StartTrino(node TrinoNode) (*Server, error) {
	home := os.Getenv(trinoHomeVariable)
	if cache, err := os.UserCacheDir(); home == "" && err == nil {
		home = filepath.Join(cache, "kmrun", "trino-434")
	}
	installed := filepath.Join(home, "opt", "trino-server")
	if _, err := os.Stat(installed); err != nil {
		return nil, fmt.Errorf("Trino is %w: %w", ErrMissing, err)
	}
	dir, err := os.MkdirTemp("", "kmrun-trino-")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, product: product{scheme: "trino", admin: "kmrun", stopSignal: "KILL", exec: pingTrino, serve: func(*Server) []string {
		line := append([]string{filepath.Join(home, "bin", "java")}, node.Java...)
		return append(line, "-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8", "-Djava.io.tmpdir="+dir, "-Dconfig=etc/config.properties",
			"-Dlog.levels-file=etc/log.properties", "-cp", filepath.Join(installed, "lib", "*"), "io.trino.server.TrinoServer")
	}}}
	if s.port, err = freePort(); err == nil {
		err = node.configure(s, installed)
	}
	if err == nil {
		err = s.launch()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a Trino server: %w", err), os.RemoveAll(dir))
	}
	return s, nil
}

func (node TrinoNode) configure(s *Server, installed string) error {
	coordinator := s
	if node.Coordinator != nil {
		coordinator = node.Coordinator
	}
	files := map[string][]string{
		"address":            {s.address()},
		"etc/log.properties": {"io=ERROR", "org=ERROR", "Bootstrap=ERROR"},
		"etc/config.properties": append([]string{"coordinator=" + strconv.FormatBool(coordinator == s), "node.environment=test", fmt.Sprint("node.id=n", s.port),
			"node.bind-ip=127.0.0.1", "node.internal-address=127.0.0.1", fmt.Sprint("http-server.http.port=", s.port), "http-server.log.enabled=false",
			"discovery.uri=http://" + coordinator.address(), "plugin.dir=" + filepath.Join(s.dir, "plugin")}, node.Settings...),
		"etc/catalog/tpch.properties": {"connector.name=tpch"},
	}
	for n := range node.Lakes {
		files["etc/catalog/"+lakeName(n)+".properties"] = append([]string{"connector.name=iceberg", "iceberg.catalog.type=TESTING_FILE_METASTORE",
			"hive.metastore.catalog.dir=file://" + filepath.Join(coordinator.dataDir(), lakeName(n)), "iceberg.expire_snapshots.min-retention=0s"}, node.Lake...)
	}
	errs := []error{os.MkdirAll(filepath.Join(s.dir, "etc", "catalog"), 0o750), os.Mkdir(filepath.Join(s.dir, "plugin"), 0o750)}
	for name, lines := range files {
		errs = append(errs, os.WriteFile(filepath.Join(s.dir, name), []byte(strings.Join(lines, "\n")), 0o600))
	}
	for _, plugin := range []string{"iceberg", "tpch"} {
		errs = append(errs, os.Symlink(filepath.Join(installed, "plugin", plugin), filepath.Join(s.dir, "plugin", plugin)))
	}
	return errors.Join(errs...)
}

func lakeName(n int) string { return fmt.Sprint("lake", n+1) }

// pingTrino asks whether a process has started. A statement would not do, since it may have to wait for workers.
func pingTrino(ctx context.Context, s *Server, _ string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address()+"/v1/info", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	info := struct{ Starting bool }{Starting: true}
	if err := json.NewDecoder(response.Body).Decode(&info); err != nil || info.Starting {
		time.Sleep(200 * time.Millisecond) // asking again at once would only slow it
		return errors.Join(errors.New("it is still starting"), err)
	}
	return nil
}

// Folder is where a server keeps its files.
func (s *Server) Folder() string { return s.dir }

// LakeURL is the URL of a Trino server's first Iceberg catalog.
func (s *Server) LakeURL() string { return s.url(lakeName(0)) }

// Trino returns the URL of an empty Iceberg catalog, once no other test in any process is using it. Trino is too heavy to
// start for each package, so the test is skipped unless one is running.
func Trino(t testing.TB) string {
	t.Helper()
	dir := os.Getenv(TrinoVariable)
	if dir == "" {
		t.Skip("Trino is not running; use: go run ./internal/testdb/withtrino go test -run Trino ./...")
	}
	address, err := os.ReadFile(filepath.Join(dir, "address"))
	Require(t, err)
	for n := 0; ; n = (n + 1) % trinoLakes {
		lock, err := os.Create(filepath.Join(dir, lakeName(n)+".lock"))
		Require(t, err)
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			t.Cleanup(func() { Require(t, lock.Close()) })
			Require(t, os.RemoveAll(filepath.Join(dir, "data", lakeName(n))))
			return "trino://kmrun@" + string(address) + "/" + lakeName(n)
		}
		Require(t, lock.Close())
		time.Sleep(30 * time.Millisecond)
	}
}

// TrinoTables names the tables and views in a schema of a catalog that Trino gave. It reads the metastore's files, which
// costs the server nothing.
func TrinoTables(t testing.TB, address, schema string) []string {
	t.Helper()
	catalog := strings.Split(address, "/")[3]
	paths, err := filepath.Glob(filepath.Join(os.Getenv(TrinoVariable), "data", catalog, schema, "*", ".trinoSchema"))
	Require(t, err)
	for i, path := range paths {
		paths[i] = filepath.Base(filepath.Dir(path))
	}
	return paths
}
