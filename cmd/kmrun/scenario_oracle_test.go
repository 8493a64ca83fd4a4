package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kmrun/kmrun/internal/oraclecheck"
)

// oracleSchemas are those that scenarios write to. On Oracle each is a user, which kmrun does not create.
var oracleSchemas = strings.Fields("kmrun dw stg src dw_prod")

var trailingZeros = regexp.MustCompile(`^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$`)

// oracleRow leaves out what Oracle cannot tell apart: a boolean from a number, 1.50 from 1.5, and empty text from NULL.
func oracleRow(row string) string {
	fields := strings.Split(row, ",")
	for i, field := range fields {
		fields[i] = trailingZeros.ReplaceAllString(field, "$1$2")
		if other, found := map[string]string{"true": "1", "false": "0", "": "NULL"}[field]; found {
			fields[i] = other
		}
	}
	return strings.Join(fields, ",")
}

func oracleWarehouse(create func(testing.TB) string) warehouse {
	return warehouse{name: "oracle", like: "postgres", create: create, respell: oraclecheck.Fixture, row: oracleRow}
}

func TestOracleScenarios(t *testing.T) {
	h2 := oraclecheck.StartH2(t)
	w := oracleWarehouse(func(t testing.TB) string { return h2.NewDatabase(t, oracleSchemas...) })
	runnable, _ := oraclecheck.Scenarios(t, scenarioDir, true)
	t.Run("h2", func(t *testing.T) { testscript.Run(t, w.params(runnable)) })
}
