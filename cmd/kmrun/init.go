package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/internal/diag"
)

//go:embed starter
var embedded embed.FS

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a small working project",
		Long: `Write a small project that needs no server, together with JSON Schemas for your editor. If any of its files already
exists, kmrun writes nothing.`,
		Example: `  kmrun init demo
  kmrun run -C demo`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := a.dir
			if len(args) > 0 {
				dir = args[0]
				if !filepath.IsAbs(dir) {
					dir = filepath.Join(a.dir, dir)
				}
			}
			files, err := writeStarter(dir)
			if err != nil {
				return err
			}
			wiring, err := a.wireEditors(dir)
			files = append(files, wiring...)
			if err != nil {
				return err
			}
			if err := a.reportWritten(files...); err != nil || a.output != textOutput {
				return err
			}
			_, err = fmt.Fprintf(a.stdout, "\nNext:\n  kmrun run%s\n  kmrun sql%[1]s 'select * from dw.stock'\n", directoryFlag(dir))
			return err
		},
	}
}

func writeStarter(dir string) (files []string, err error) {
	starter, err := fs.Sub(embedded, "starter")
	if err != nil {
		return nil, err
	}
	err = fs.WalkDir(starter, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return diag.Invalidf(diag.Pos{}, "%s already exists, so nothing was written", path).WithHint("name a new folder, as in kmrun init demo")
		}
		files = append(files, path)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return files, os.CopyFS(dir, starter)
}

// directoryFlag is the -C that a suggested command needs, if any.
func directoryFlag(dir string) string {
	if dir == "." {
		return ""
	}
	return " -C " + shellWord(dir)
}
