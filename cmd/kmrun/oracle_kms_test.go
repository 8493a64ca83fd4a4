package main

import (
	"testing"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/engine/sqltext"
)

// oracleKMStatements renders the KMs that H2 cannot run, since they need PL/SQL or Oracle's own views.
func oracleKMStatements(t *testing.T) (statements []string) {
	p, err := engine.Load("../../testdata/oracle_kms", engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	plans, err := p.PlanOffline(t.Context(), engine.RunOptions{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, plan := range plans {
		for _, s := range plan.Statements {
			if !sqltext.Blank(s.SQL) && s.Place != "" {
				statements = append(statements, s.SQL)
			} else {
				t.Logf("%s: step %s needs a server's answers", plan.Name, s.Step)
			}
		}
	}
	return statements
}
