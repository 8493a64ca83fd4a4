package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/kmrun/kmrun/engine/driver"
)

const (
	scratchPrefix = "kmrun_test_"
	scratchClock  = "20060102150405"
	// abandonedAfter is how old a scratch database has to be before it is taken for a killed test's.
	abandonedAfter = 24 * time.Hour
	dropTime       = time.Minute
)

// Scratch makes an empty database on the server of a URL, and gives its URL and the function that drops it. A schema
// would not do, since SQL can name any other. Unless privileged is set, a role that could reach the server's files
// works there as a new role that cannot.
func Scratch(ctx context.Context, address, projectDir string, privileged bool) (_ string, drop func() error, err error) {
	u, err := driver.ParseURL(address, "postgres", "postgresql")
	if err != nil {
		return "", nil, err
	}
	name := scratchPrefix + time.Now().UTC().Format(scratchClock) + "_" + strings.ToLower(rand.Text()[:8])
	var confined bool
	drop = func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropTime)
		defer cancel()
		return onServer(ctx, address, projectDir, func(s driver.Session) error { return dropScratch(ctx, s, name, " WITH (FORCE)") })
	}
	err = onServer(ctx, address, projectDir, func(s driver.Session) (err error) {
		dropAbandoned(ctx, s)
		confined, err = createScratch(ctx, s, name, privileged)
		return err
	})
	if err != nil {
		_ = drop() // whatever kept it from being made says more
		return "", nil, err
	}
	if u, err = url.Parse(withProjectPaths(u, projectDir)); err != nil {
		return "", nil, errors.Join(errors.New("the URL is not valid"), drop())
	}
	query := u.Query()
	query.Del("database")
	query.Set("dbname", name)
	if confined {
		query.Set("role", name)
	}
	u.Path, u.RawQuery = "/"+name, strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String(), drop, nil
}

func onServer(ctx context.Context, address, projectDir string, do func(driver.Session) error) error {
	db, err := Open(address, projectDir)
	if err != nil {
		return err
	}
	defer db.Close()
	s, err := db.Session(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	return do(s)
}

func createScratch(ctx context.Context, s driver.Session, name string, privileged bool) (confined bool, err error) {
	rows, err := driver.Fetch(ctx, s, `SELECT pg_has_role('pg_read_server_files', 'usage') OR pg_has_role('pg_write_server_files', 'usage')
		OR pg_has_role('pg_execute_server_program', 'usage'), quote_ident(current_user)`)
	if err != nil {
		return false, err
	}
	create := "CREATE DATABASE " + name + " TEMPLATE template0"
	if confined = rows[0][0].Text == "true" && !privileged; confined {
		if _, err := s.Exec(ctx, "CREATE ROLE "+name+" ROLE "+rows[0][1].Text); err != nil {
			return false, fmt.Errorf("making a role that cannot reach the server's files: %w", err)
		}
		create += " OWNER " + name
	}
	if _, err := s.Exec(ctx, create); err != nil {
		return false, fmt.Errorf("making a scratch database, which takes ALTER ROLE %s CREATEDB: %w", rows[0][1].Text, err)
	}
	return confined, nil
}

func dropScratch(ctx context.Context, s driver.Session, name, options string) error {
	if _, err := s.Exec(ctx, "DROP DATABASE IF EXISTS "+name+options); err != nil {
		return fmt.Errorf("dropping the scratch database %s: %w", name, err)
	}
	roles, err := driver.Fetch(ctx, s, "SELECT 1 FROM pg_roles WHERE rolname = '"+name+"'")
	if len(roles) > 0 {
		_, err = s.Exec(ctx, "DROP ROLE "+name)
	}
	return err
}

// dropAbandoned tidies up after killed tests. What it cannot drop is no reason to fail this one.
func dropAbandoned(ctx context.Context, s driver.Session) {
	rows, _ := driver.Fetch(ctx, s, fmt.Sprintf(`SELECT datname FROM pg_database
		WHERE datname ~ '^%[1]s[0-9]{14}_[a-z2-7]{8}$' AND datname < '%[1]s%s' AND pg_has_role(datdba, 'usage')`,
		scratchPrefix, time.Now().UTC().Add(-abandonedAfter).Format(scratchClock)))
	for _, row := range rows {
		_ = dropScratch(ctx, s, row[0].Text, "")
	}
}
