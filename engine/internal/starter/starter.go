package starter

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/engine/internal/module"
	"github.com/kmrun/kmrun/internal/diag"
)

//go:embed starters
var starters embed.FS

var kmName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// Write writes a new KM into a project, and gives its path there.
func Write(dir, name, extends string) (string, error) {
	kind, name, err := SplitName(name)
	if err != nil {
		return "", err
	}
	if !kmName.MatchString(name) {
		return "", diag.Invalidf(diag.Pos{}, "%q cannot be a KM's name", name).WithHint("use letters, digits, _ and -")
	}
	file := "km/" + string(kind) + "/" + name + ".sql"
	path := filepath.Join(dir, file)
	if _, err := os.Lstat(path); err == nil {
		return "", diag.Invalidf(diag.Pos{File: file}, "the file already exists").WithHint("choose another name")
	}
	if _, err := os.Stat(dir); err != nil {
		return "", diag.Invalidf(diag.Pos{}, "%w", err).WithHint("name the project's folder with -C")
	}
	library := module.NewLibrary(dir)
	if _, err := library.Get(kind, mapping.Name{Text: name}); err == nil {
		extends = cmp.Or(extends, name)
	}
	text, err := fs.ReadFile(starters, "starters/"+string(kind)+".sql")
	if extends != "" {
		var parent *module.Module
		if parent, err = library.Get(kind, mapping.Name{Text: strings.TrimPrefix(extends, string(kind)+"/")}); err == nil {
			text = heirOf(parent)
		}
	}
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	_, err = f.Write(text)
	return file, errors.Join(err, f.Close())
}

// SplitName reads KIND/NAME.
func SplitName(full string) (module.Kind, string, error) {
	kind, name, found := strings.Cut(full, "/")
	var kinds []string
	for _, known := range module.Kinds {
		kinds = append(kinds, string(known))
		if found && kind == string(known) {
			return known, strings.TrimSuffix(name, ".sql"), nil
		}
	}
	return "", "", diag.Invalidf(diag.Pos{}, "%q is not KIND/NAME", full).WithHint("the kinds are %s", strings.Join(kinds, ", "))
}

// heirOf is a KM that changes nothing yet, and says what there is to change.
func heirOf(parent *module.Module) []byte {
	text := fmt.Appendf(nil, `/* km
description: %q
extends: %q
*/

-- A step is a line "-- step: NAME" and a statement. It replaces the inherited step of that name, or is added at the
-- end, or before=STEP or after=STEP. With the attribute skip it drops the inherited one.
-- "kmrun km show --resolved" prints the text of these:
--
`, "Like "+parent.Name+".", parent.Name)
	for _, step := range parent.Steps {
		text = fmt.Appendf(text, "--   %s\n", strings.TrimSpace(step.Name+" "+step.Attributes))
	}
	return text
}
