package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/internal/dialect"
)

// These overrule what a server, a database or a role has set.
var (
	// fixedSettings decide how values are spelled and which rows a statement sees, so no URL may change them.
	fixedSettings = map[string]string{
		"timezone": "UTC", "datestyle": "ISO, MDY", "intervalstyle": "postgres", "client_encoding": "UTF8",
		"extra_float_digits": "3", "bytea_output": "hex", "standard_conforming_strings": "on", "array_nulls": "on",
		"xmloption": "content", "quote_all_identifiers": "off", "gin_fuzzy_search_limit": "0",
		"default_transaction_isolation": "read committed",
	}
	defaultSettings = map[string]string{
		"application_name": "kmrun",
		// The planner takes half of a flow's rows to be changes, where few are, and at its usual price for gathering rows
		// it would compare them in one process.
		"jit": "off", "work_mem": "256MB", "parallel_tuple_cost": "0.01",
		// A row that a policy hides would be taken for deleted. With this, reading such a table is an error.
		"row_security": "off",
		// A session holds its lock or its snapshot while another does the work.
		"idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
		// If kmrun's machine vanishes, its locks are free after two minutes instead of two hours.
		"tcp_keepalives_idle": "60", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "6",
	}
)

// poolerParameter is the URL's word that a pooler gives each client a server session of its own.
const poolerParameter = "pooler"

// settings are a session's, by their lower-case names.
type settings map[string]string

// newSettings completes those of a URL.
func newSettings(given map[string]string) (s settings, pooled bool, err error) {
	s = settings{}
	for name, value := range given {
		s[strings.ToLower(name)] = value
	}
	mode, pooled := s[poolerParameter]
	delete(s, poolerParameter)
	if pooled && mode != "session" {
		return nil, false, errors.New("the URL's parameter pooler can only be session, since no other mode keeps a run's locks")
	}
	for name, value := range defaultSettings {
		if _, set := s[name]; !set && !strings.Contains(s["options"], name+"=") {
			s[name] = value
		}
	}
	maps.Copy(s, fixedSettings)
	return s, pooled, nil
}

// forPooler splits the settings into those that stay in the start-up message, and SQL for the rest, which a pooler
// would refuse or drop.
func (s settings) forPooler() (atStart settings, sql string) {
	atStart = settings{}
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if name == "options" {
			atStart[name] = s[name]
			continue
		}
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config(%s, %s, false)", dialect.Postgres.Literal(name), dialect.Postgres.Literal(s[name])))
	}
	return atStart, "SELECT " + strings.Join(calls, ", ") + ";"
}
