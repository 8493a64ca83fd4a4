package load

import (
	"net/url"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/flow"
)

// Address is a connection's URL in parts, for an LKM that has a server or a program connect.
type Address struct {
	Host, Port, Database, User, Password string
	Parameters                           map[string]any
}

func (p *Loader) address(connection string) Address {
	a := Address{Parameters: map[string]any{}}
	text, _ := p.Planner.Project.URL(connection) // the connection is open by now, or a file has none
	u, err := url.Parse(text)
	if err != nil {
		return a
	}
	a.Host, a.Port, a.Database, a.User = u.Hostname(), u.Port(), strings.TrimPrefix(u.Path, "/"), u.User.Username()
	a.Password, _ = u.User.Password()
	for name, values := range u.Query() {
		a.Parameters[name] = values[0]
		if part := map[string]*string{"host": &a.Host, "port": &a.Port, "user": &a.User, "password": &a.Password}[name]; part != nil {
			*part = values[0]
		}
	}
	return a
}

// readers counts the inputs, at any depth, that read a connection.
func readers(inputs []*flow.Input, connection string) (count int) {
	for _, in := range inputs {
		switch {
		case in.Reused != nil:
			count += readers(in.Reused.Inputs, connection)
		case in.Members != nil:
			count += readers(in.Members, connection)
		case in.Spec.Connection == connection:
			count++
		}
	}
	return count
}
