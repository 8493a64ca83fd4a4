package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/kmrun/kmrun/internal/driver"
)

// Scratch makes an empty database on the server of a URL, and gives its URL and the function that drops it. A schema
// would not do, since SQL can name any other. Unless privileged is set, a role that could reach the server's files
// works there as a new role that cannot.
func Scratch(ctx context.Context, address, projectDir string, privileged bool) (_ string, drop func() error, err error) {
	u, err := driver.ParseURL(address, "postgres", "postgresql")
	if err != nil {
		return "", nil, err
	}
	name := driver.ScratchName()
	server := driver.ScratchServer(func() (driver.Database, error) { return Open(address, projectDir) })
	drop = server.Later(ctx, func(ctx context.Context, s driver.Session) error { return dropScratch(ctx, s, name, " WITH (FORCE)") })
	var confined bool
	err = server.Do(ctx, func(ctx context.Context, s driver.Session) (err error) {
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

func createScratch(ctx context.Context, s driver.Session, name string, privileged bool) (confined bool, err error) {
	rows, err := driver.Fetch(ctx, s, `SELECT pg_has_role('pg_read_server_files', 'usage') OR pg_has_role('pg_write_server_files', 'usage')
		OR pg_has_role('pg_execute_server_program', 'usage'), quote_ident(current_user)`)
	if err != nil {
		return false, err
	}
	create := "CREATE DATABASE " + name + " TEMPLATE template0"
	confined = rows[0][0].Text == "true" && !privileged
	if confined {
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
		WHERE datname ~ '%s' AND datname < '%s' AND pg_has_role(datdba, 'usage')`, driver.ScratchPattern, driver.AbandonedBelow()))
	for _, row := range rows {
		_ = dropScratch(ctx, s, row[0].Text, "")
	}
}
