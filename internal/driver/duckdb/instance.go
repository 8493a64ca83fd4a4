package duckdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

// catalogName is what every file is attached as. DuckDB would name the catalog after the file, and then refuse dw.t in
// dw.duckdb as ambiguous.
const catalogName = "kmrun_database"

// blockSize is for new files. Each table takes at least one block of the file and of memory, and DuckDB's default is twice
// this. With smaller blocks DuckDB no longer compresses decimals of more than 18 digits.
const blockSize = 128 << 10

// instance is an open database. A file's lock belongs to the process, so it would not stop two instances in one process
// from corrupting the file: all Databases that name a file share one.
type instance struct {
	handle   capi.Database
	path     string
	readOnly bool
	users    int // Databases and sessions; guarded by openFiles
	locks    locks
	catalog  catalogCache
}

var openFiles = struct {
	sync.Mutex
	byPath map[string]*instance
}{byPath: map[string]*instance{}}

func acquire(path string, readOnly bool) (*instance, error) {
	openFiles.Lock()
	defer openFiles.Unlock()
	in := openFiles.byPath[path]
	if in == nil {
		in = &instance{path: path, readOnly: readOnly && path != memoryPath}
		if err := in.open(); err != nil {
			capi.Close(&in.handle)
			return nil, err
		}
		if path != memoryPath {
			openFiles.byPath[path] = in
		}
	}
	if in.readOnly && !readOnly {
		return nil, &driver.Error{Message: path + " cannot be written while this process has it open for reading only"}
	}
	in.users++
	return in, nil
}

func (in *instance) open() error {
	spill, options := in.path+".tmp", ""
	if in.path == memoryPath || in.readOnly {
		spill = filepath.Join(os.TempDir(), "kmrun-"+rand.Text())
	}
	var config capi.Config
	capi.CreateConfig(&config)
	defer capi.DestroyConfig(&config)
	for name, value := range map[string]string{
		"autoinstall_known_extensions": "false", "autoload_known_extensions": "false", "temp_directory": spill,
	} {
		if capi.SetConfig(config, name, value) == capi.StateError {
			return fmt.Errorf("DuckDB refused the setting %s", name)
		}
	}
	var message string
	if capi.OpenExt(memoryPath, &in.handle, config, &message) == capi.StateError {
		return classify(message)
	}
	s := &session{instance: in}
	if capi.Connect(in.handle, &s.conn) == capi.StateError {
		return errConnect
	}
	defer capi.Disconnect(&s.conn)
	if in.readOnly {
		options = ", READ_ONLY"
	} else if _, err := os.Stat(in.path); in.path != memoryPath && errors.Is(err, fs.ErrNotExist) {
		options = fmt.Sprint(", BLOCK_SIZE ", blockSize)
	}
	_, err := s.Exec(context.Background(),
		fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb%s)", dialect.DuckDB.Literal(in.path), catalogName, options))
	return err
}

// connect makes a new connection for each session. That is cheap, and leaves nothing of the last session behind.
func (in *instance) connect(ctx context.Context, projectDir string) (*session, error) {
	s := &session{instance: in, projectDir: projectDir}
	if capi.Connect(in.handle, &s.conn) == capi.StateError {
		return nil, errConnect
	}
	openFiles.Lock()
	in.users++
	openFiles.Unlock()
	_, err := s.Exec(ctx, "USE "+catalogName+"; SET SESSION TimeZone = 'UTC'; SET SESSION Calendar = 'gregorian';"+
		"SET SESSION file_search_path = "+dialect.DuckDB.Literal(projectDir))
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// isAlone reports whether the instance has no user but this session and its Database.
func (s *session) isAlone() bool {
	openFiles.Lock()
	defer openFiles.Unlock()
	return s.instance.users == 2
}

func (in *instance) release() {
	openFiles.Lock()
	defer openFiles.Unlock()
	in.users--
	if in.users == 0 {
		capi.Close(&in.handle)
		delete(openFiles.byPath, in.path)
	}
}
