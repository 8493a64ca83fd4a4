package file

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Validate reports the settings that are wrong whatever the file holds.
func (f Format) Validate() error {
	var problems []error
	wrong := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	if f.Format != "" && !slices.Contains(formats, f.Format) {
		wrong("unknown format %q: use one of %s", f.Format, strings.Join(formats, ", "))
	}
	if f.Delimiter != "" && (utf8.RuneCountInString(f.Delimiter) != 1 || strings.ContainsAny(f.Delimiter, "\"\r\n")) {
		wrong("bad delimiter")
	}
	return errors.Join(problems...)
}

var formats = []string{"csv", "fixed", "jsonl", "json", "parquet", "xlsx"}
