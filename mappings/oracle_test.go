package mappings_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine"
)

// TestOracleExampleOffline plans the example with no server and none of its variables.
func TestOracleExampleOffline(t *testing.T) {
	project, err := engine.Load("oracle", engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	plans, err := project.PlanOffline(t.Context(), engine.RunOptions{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string][]string{
		"sales":          {`ALTER TABLE "SALES"."ORDERS" ADD SUPPLEMENTAL LOG DATA`, "DBMS_LOGMNR.START_LOGMNR", "AS OF SCN"},
		"dim_customer":   {`CREATE TABLE "DW"."DIM_CUSTOMER"`, `"COUNTRY" VARCHAR2(2 CHAR)`},
		"fact_order":     {`"PLACED_AT" DATE, "GROSS" NUMBER(13,2)`, "An order cannot be negative"},
		"customer_sales": {`FROM "DW"."FACT_ORDER"`},
	}
	for _, plan := range plans {
		text := fmt.Sprint(plan.Statements)
		for _, part := range want[plan.Name] {
			if !strings.Contains(text, part) {
				t.Errorf("the plan of %s lacks %s", plan.Name, part)
			}
		}
	}
	if len(plans) != len(want) || !plans[0].Journal {
		t.Errorf("got %d plans, starting with %s", len(plans), plans[0].Name)
	}
}
