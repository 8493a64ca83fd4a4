package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/internal/testdb"
)

// gets is a workload that times gets by key through kmrun serve, and pgbench preparing the same query. Its rows are
// requests. The time is that of the clients, with the server already running.
type gets struct{}

const (
	getClients   = 8
	serviceToken = "a-token-for-the-benchmark"
	accountTable = `CREATE TABLE account AS
SELECT CAST(n AS bigint) AS id, md5(CAST(n AS text)) AS owner, CAST(n / 100.0 AS numeric(12,2)) AS balance, DATE '2020-01-01' + n %% 2000 AS opened
FROM generate_series(1, %d) n;
ALTER TABLE account ADD PRIMARY KEY (id);
VACUUM (ANALYZE) account`
	accountScript = "\\set id random(1, %d)\nSELECT id, owner, balance, opened FROM account WHERE id = :id\n"
)

func (gets) stage(ctx context.Context, l *lab, p *project) (*contest, error) {
	pgbench, err := testdb.PostgresProgram("pgbench")
	if err != nil {
		return nil, err
	}
	database, err := l.postgres.clone(ctx, "warehouse", emptyDatabase)
	if err != nil {
		return nil, err
	}
	getter := filepath.Join(p.dir, "getter")
	_, err = commandLine{"go", "build", "-o", getter, "github.com/kmrun/kmrun/cmd/kmbench/getter"}.run(ctx, "")
	if err := errors.Join(err, execute(ctx, database, fmt.Sprintf(accountTable, l.rows)), p.write("get.sql", fmt.Sprintf(accountScript, l.rows)),
		p.write("kmrun.yaml", connections(database.url(), "")+"services: {account: account}\n")); err != nil {
		return nil, err
	}
	address, err := p.serve(ctx)
	if err != nil {
		return nil, err
	}
	each := l.rows / 5 / getClients
	clients, requests := strconv.Itoa(getClients), strconv.Itoa(each)
	return &contest{
		url: database.url(), rows: int64(each * getClients),
		standIn: commandLine{getter, address, serviceToken, clients, requests, strconv.Itoa(l.rows)},
		baseline: commandLine{pgbench, "--no-vacuum", "--protocol=prepared", "--random-seed=1", "--client", clients, "--transactions", requests,
			"--file", filepath.Join(p.dir, "get.sql"), database.url()},
		reset: func(context.Context) error { return nil },
		warm:  func(ctx context.Context, _ string) error { return database.warm(ctx, "public") },
		// The getter has looked at every answer.
		agree: func(context.Context, string) error { return nil },
	}, nil
}

// serve starts a server that ends with the project, and gives its address.
func (p *project) serve(ctx context.Context) (string, error) {
	line := p.command("serve", "--listen", "127.0.0.1:0")
	server := exec.CommandContext(ctx, line[0], line[1:]...)
	server.Env = append(os.Environ(), "KMRUN_TOKEN="+serviceToken)
	stderr, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return "", err
	}
	p.atClose(func() error { return errors.Join(server.Process.Signal(os.Interrupt), server.Wait()) })
	said := bufio.NewReader(stderr)
	first, _ := said.ReadString('\n') // a server that failed has said why
	address, serving := strings.CutPrefix(strings.TrimSpace(first), "serving at http://")
	if !serving {
		return "", errors.New("kmrun serve: " + first)
	}
	go func() { _, _ = io.Copy(os.Stderr, said) }()
	return address, nil
}
