package mappings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kmrun/kmrun/engine"
	"github.com/kmrun/kmrun/internal/testdb"
)

// currentSales has each line with its customer as of now, which is all that the source knows.
const currentSales = `dw.fact_line JOIN dw.dim_customer was USING (customer_sk)
	JOIN dw.dim_customer c ON c.customer_id = was.customer_id AND c.is_current`

// tpchQuestions follow TPC-H's queries 1, 3 and 5, each asked of the source and of the star schema.
var tpchQuestions = [][2]string{{
	`SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice * (1 - l_discount)), count(*)
	FROM lineitem WHERE l_shipdate <= '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2`,
	`SELECT return_flag, status, sum(quantity), sum(revenue), count(*) FROM dw.fact_line WHERE shipped <= '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2`,
}, {
	`SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
	WHERE c_mktsegment = 'BUILDING' AND o_orderdate < '1995-03-15' AND l_shipdate > '1995-03-15' GROUP BY 1 ORDER BY 1`,
	`SELECT order_id, sum(revenue) FROM ` + currentSales + `
	WHERE c.segment = 'BUILDING' AND ordered < '1995-03-15' AND shipped > '1995-03-15' GROUP BY 1 ORDER BY 1`,
}, {
	`SELECT n_name, sum(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
	JOIN supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey JOIN nation ON n_nationkey = s_nationkey GROUP BY 1 ORDER BY 1`,
	`SELECT c.nation, sum(revenue) FROM ` + currentSales + ` JOIN dw.dim_supplier s USING (supplier_id) WHERE s.nation = c.nation GROUP BY 1 ORDER BY 1`,
}, {
	`SELECT count(*), sum(l_extendedprice * (1 - l_discount)) FROM lineitem`,
	`SELECT sum(lines), sum(revenue) FROM dw.sales_month`,
}}

// TestTPCHExample takes the example through its days, into a warehouse on PostgreSQL.
func TestTPCHExample(t *testing.T) {
	t.Setenv("WAREHOUSE_URL", testdb.Postgres(t))
	project, err := engine.Load(freshCopy(t, "tpch"), engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	ask := func(connection, query string) string {
		var got rows
		if err := project.Query(t.Context(), connection, query, &got); err != nil {
			t.Fatal(err)
		}
		return got.String()
	}
	for _, path := range glob(t, "tpch/days/*.sql") {
		changes, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		day, err := time.Parse(time.DateOnly+".sql", filepath.Base(path))
		if err != nil {
			t.Fatal(err)
		}
		ask("shop", string(changes))
		if _, err := project.Run(t.Context(), engine.RunOptions{Now: day}); err != nil {
			t.Fatal(err)
		}
	}
	for _, q := range tpchQuestions {
		if want, got := ask("shop", q[0]), ask("", q[1]); got != want || !strings.Contains(want, "|") {
			t.Errorf("%s\ngot:\n%swant:\n%s", q[1], got, want)
		}
	}
	for query, want := range map[string]string{
		"SELECT DISTINCT order_id, nation FROM dw.fact_line JOIN dw.dim_customer USING (customer_sk) WHERE order_id > 9000 ORDER BY 1": "9001|INDIA\n9002|JORDAN\n",
		"SELECT DISTINCT order_id FROM kmrun.fact_line_errors ORDER BY 1":                                                              "9001\n9002\n",
		"SELECT supplier_id, previous_nation FROM dw.dim_supplier WHERE previous_nation IS NOT NULL":                                   "1|PERU\n",
	} {
		if got := ask("", query); got != want {
			t.Errorf("%s\ngot:\n%swant:\n%s", query, got, want)
		}
	}
}
