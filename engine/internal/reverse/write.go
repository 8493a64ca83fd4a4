package reverse

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

func (j *job) write() error {
	for _, outcome := range j.outcomes {
		if outcome.text == nil {
			continue
		}
		if err := replace(filepath.Join(j.Project.Dir, outcome.File), outcome.text); err != nil {
			return fmt.Errorf("writing %s: %w", outcome.File, err)
		}
	}
	return nil
}

// replace writes a file in one step, since an old one holds the user's work.
func replace(path string, text []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, text, 0o666))
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".kmrun-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err = errors.Join(err, draft.Chmod(info.Mode().Perm()), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN_]+`)

// slug turns a name into one that any file system and shell takes, and that needs no quotes as a table's.
func slug(name string) string {
	const longest = 48 // bytes; with a suffix it is still short enough for any database
	name = strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(name), "_"), "_")
	return cmp.Or(strings.ToValidUTF8(name[:min(len(name), longest)], ""), "unnamed")
}

// newPath claims a path under models/ that no file has.
func (j *job) newPath(parts ...string) string {
	base := "models"
	for _, part := range parts {
		if part != "" {
			base += "/" + slug(part)
		}
	}
	path := base + ".yaml"
	for n := 2; ; n++ {
		if _, err := os.Lstat(filepath.Join(j.Project.Dir, path)); err != nil && !j.claimed[path] {
			j.claimed[path] = true
			return path
		}
		path = fmt.Sprintf("%s_%d.yaml", base, n)
	}
}
