package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmrun/kmrun/engine"
)

const (
	schemaFolder = ".schemas"
	// editorSettings are for the YAML language server, as VS Code configures it.
	editorSettings = `{
  "yaml.schemas": {
    "./.schemas/project.json": ["kmrun.yaml", "kmrun.yml"],
    "./.schemas/mapping.json": ["/mappings/**/*.yaml", "/mappings/**/*.yml"],
    "./.schemas/model.json": ["/models/**/*.yaml", "/models/**/*.yml"]
  }
}
`
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema [DIR]",
		Short: "Write the JSON Schemas with which editors check and complete the project's files",
		Long: `Write JSON Schemas for kmrun.yaml, mappings and models, with the options of the project's own KMs. Run it again after
changing those, or upgrading kmrun.

Without DIR they go into the project's folder .schemas, and .vscode/settings.json is written if there is none.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var files []string
			var err error
			if len(args) > 0 {
				files, err = writeSchemas(a.dir, args[0])
			} else if _, err = os.Stat(a.dir); err == nil {
				files, err = a.wireEditors(a.dir)
			}
			if err != nil {
				return err
			}
			return a.reportWritten(files...)
		},
	}
}

func writeSchemas(project, into string) (files []string, err error) {
	schemas, err := engine.Schemas(project)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		files = append(files, filepath.Join(into, name))
		if err := writeFile(filepath.Join(into, name), schemas[name]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// wireEditors writes a project's schemas, and the settings that name them unless the user has settings already.
func (a *app) wireEditors(project string) ([]string, error) {
	files, err := writeSchemas(project, filepath.Join(project, schemaFolder))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(project, ".vscode", "settings.json")
	settings, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return append(files, path), writeFile(path, []byte(editorSettings))
	}
	if !strings.Contains(string(settings), schemaFolder) {
		fmt.Fprintf(a.stderr, "%s is left as it is. To use the schemas, add this to it:\n%s", printable(path), editorSettings)
	}
	return files, nil
}

func (a *app) reportWritten(files ...string) error {
	if a.output != textOutput {
		return a.writeList("file", files)
	}
	separator := "\n  "
	if len(files) == 1 {
		separator = " "
	}
	_, err := fmt.Fprintln(a.stdout, "Wrote:"+separator+printableLines(strings.Join(files, separator)))
	return err
}

func writeFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}
