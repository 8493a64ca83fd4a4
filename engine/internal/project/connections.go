package project

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/cdc"
	"github.com/kmrun/kmrun/engine/internal/cdc/logminer"
	"github.com/kmrun/kmrun/engine/internal/cdc/pgoutput"
	"github.com/kmrun/kmrun/engine/internal/executor"
	"github.com/kmrun/kmrun/engine/internal/store"
	"github.com/kmrun/kmrun/internal/driver"
	"github.com/kmrun/kmrun/internal/driver/duckdb"
	"github.com/kmrun/kmrun/internal/driver/mysql"
	"github.com/kmrun/kmrun/internal/driver/oracle"
	"github.com/kmrun/kmrun/internal/driver/postgres"
	"github.com/kmrun/kmrun/internal/driver/trino"
)

type opener func(url, projectDir string) (driver.Database, error)

func (p *Project) newExecutor(openDuckDB opener) *executor.Executor {
	openers := map[string]opener{"duckdb": openDuckDB, "postgres": postgres.Open, "postgresql": postgres.Open, "mysql": mysql.Open, "mariadb": mysql.Open,
		"oracle": oracle.Open, "trino": trino.Open}
	return &executor.Executor{Planner: p.Planner, Readers: map[string]cdc.Reader{"pgoutput": pgoutput.Reader{}, "logminer": logminer.Reader{}}, Open: func(url string) (driver.Database, error) {
		scheme, _, _ := strings.Cut(url, ":")
		if open := openers[scheme]; open != nil {
			return open(url, p.Spec.Dir)
		}
		// The URL is not quoted, since any part of a mistyped one may be a password.
		return nil, errors.New("its URL does not start with duckdb:, postgres://, mysql://, oracle:// or trino://")
	}}
}

// Reader is an executor that makes no database file.
func (p *Project) Reader() *executor.Executor { return p.newExecutor(duckdb.OpenReadOnly) }

// StateConnections names the connections that keep the records of the project's mappings.
func (p *Project) StateConnections(reader *executor.Executor) ([]string, error) {
	stateConns := map[string]bool{}
	for _, m := range p.Spec.Mappings {
		if m.Target == nil {
			continue
		}
		job, err := p.Planner.Job(m)
		if err != nil {
			return nil, err
		}
		_, targetConn, err := job.Connections(reader.Dialect)
		if err != nil {
			return nil, err
		}
		d, err := reader.Dialect(targetConn)
		if err != nil {
			return nil, err
		}
		stateConns[p.Planner.StateConn(targetConn, d)] = true
	}
	return slices.Sorted(maps.Keys(stateConns)), nil
}

// Records reads the records of one run, or of the latest ones, and perhaps of only one mapping.
func (p *Project) Records(ctx context.Context, runID, mappingName string, limit int) ([]store.PastRun, error) {
	reader := p.Reader()
	defer reader.Close()
	connections, err := p.StateConnections(reader)
	if err != nil {
		return nil, err
	}
	var records []store.PastRun
	for _, connection := range connections {
		found, err := reader.Runs(ctx, connection, runID, mappingName, limit)
		if err != nil {
			return nil, err
		}
		records = append(records, found...)
	}
	return records, nil
}
