package dialect

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Shorten fits a name into d's limit. A longer name is cut and ends with a hash of the whole, so that names which
// differ only near their end stay apart.
func Shorten(d Dialect, name string) string {
	limit := d.Features().MaxName
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("_%x", sum[:5])
	cut := limit - len(suffix)
	for cut > 0 && !utf8.RuneStart(name[cut]) {
		cut--
	}
	return name[:cut] + suffix
}

// Resolve finds name among names: exactly, else ignoring case, else also taking any run of spaces and underscores
// for any other. The index is -1 if nothing matches. Two equally good matches are an error.
func Resolve(name string, names []string) (index int, err error) {
	for _, matches := range []func(a, b string) bool{
		func(a, b string) bool { return a == b },
		strings.EqualFold,
		func(a, b string) bool { return strings.EqualFold(Squeeze(a), Squeeze(b)) },
	} {
		index = -1
		for i, candidate := range names {
			if !matches(name, candidate) {
				continue
			}
			if index >= 0 {
				return -1, fmt.Errorf("%q is ambiguous: it could be %q or %q", name, names[index], candidate)
			}
			index = i
		}
		if index >= 0 {
			break
		}
	}
	return index, nil
}

// Squeeze drops the spaces around a name and turns each run of spaces and underscores into one underscore.
func Squeeze(name string) string {
	var out strings.Builder
	inRun := false
	for _, r := range strings.TrimSpace(name) {
		separator := r == '_' || unicode.IsSpace(r)
		switch {
		case !separator:
			out.WriteRune(r)
		case !inRun:
			out.WriteByte('_')
		}
		inRun = separator
	}
	return out.String()
}

// quote encloses text in a mark, which it doubles inside.
func quote(mark, text string) string {
	if strings.Contains(text, mark) {
		text = strings.ReplaceAll(text, mark, mark+mark)
	}
	return mark + text + mark
}

// quoteName shows a NUL byte as its symbol: no database allows one in a name, and it would end the statement.
func quoteName(mark, name string) string {
	return quote(mark, strings.ReplaceAll(name, "\x00", "␀"))
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
