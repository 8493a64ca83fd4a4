package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/kmrun/kmrun/engine"
)

func Example() {
	if err := loadSites(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// site will write dw.site
	// site succeeded: 2 inserted, 0 unchanged
	// site succeeded: 0 inserted, 2 unchanged
}

func loadSites(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "project")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// With no kmrun.yaml, the warehouse is a DuckDB file in the project's folder.
	err = os.CopyFS(dir, fstest.MapFS{
		"data/site.csv":      {Data: []byte("code,name\nN,North\nS,South\n")},
		"mappings/site.yaml": {Data: []byte("source: {file: data/site.csv}\ntarget: dw.site\nkey: [code]\nikm: scd2\n")},
	})
	if err != nil {
		return err
	}

	project, err := engine.Load(dir, engine.Options{})
	if err != nil {
		return err
	}
	defer project.Close()

	plans, err := project.Plan(ctx, engine.RunOptions{})
	if err != nil {
		return err
	}
	for _, plan := range plans {
		fmt.Println(plan.Name, "will write", plan.Target)
	}

	for range 2 {
		result, err := project.Run(ctx, engine.RunOptions{})
		if err != nil {
			return err
		}
		for _, m := range result.Mappings {
			fmt.Printf("%s %s: %d inserted, %d unchanged\n", m.Name, m.Status, m.Inserted, m.Unchanged)
		}
	}
	return nil
}
