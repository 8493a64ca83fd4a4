package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// project is the folder of a kmrun project.
type project struct {
	kmrun, dir string
	cleanup
}

func (l *lab) newProject(name string) (*project, error) {
	dir, err := os.MkdirTemp(l.dir, name+"-")
	if err != nil {
		return nil, err
	}
	return &project{kmrun: l.kmrun, dir: dir}, os.Mkdir(filepath.Join(dir, "mappings"), 0o755)
}

func (p *project) remove() error { return errors.Join(p.close(), os.RemoveAll(p.dir)) }

func (p *project) command(verb string, arguments ...string) commandLine {
	return commandLine{p.kmrun, verb, "-C", p.dir}.with(arguments...)
}

func (p *project) write(name, text string) error {
	return os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644)
}

// script saves a baseline's SQL, and gives the command that runs it.
func (p *project) script(w warehouse, sql string) (commandLine, error) {
	const name = "baseline.sql"
	return w.client(filepath.Join(p.dir, name)), p.write(name, sql)
}

// connect names the warehouse, and the source's database as origin.
func (p *project) connect(warehouseURL string, from source) error {
	return p.write("kmrun.yaml", connections(warehouseURL, from.url))
}

func connections(warehouseURL, originURL string) string {
	text := fmt.Sprintf("connections:\n  warehouse: %q\n", warehouseURL)
	if originURL != "" {
		text += fmt.Sprintf("  origin: %q\n", originURL)
	}
	return text
}

// addMapping takes the source's and the target's fields, and the rest of the file.
func (p *project) addMapping(name, sourceFields, targetFields, rest string) error {
	return p.write(filepath.Join("mappings", name+".yaml"), fmt.Sprintf("source: {as: s, %s}\ntarget: {%s}\n%s", sourceFields, targetFields, rest))
}

// move has kmrun bring one day's rows to a target, in a project made for the purpose.
func (l *lab) move(ctx context.Context, from source, day, warehouseURL, targetFields string) error {
	p, err := l.newProject("move")
	if err != nil {
		return err
	}
	if err := errors.Join(p.connect(warehouseURL, from), p.addMapping(day, from.fields(day), targetFields, from.types())); err != nil {
		return err
	}
	_, err = p.command(string(runVerb)).run(ctx, "")
	return errors.Join(err, p.remove())
}
