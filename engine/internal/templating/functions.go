package templating

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// sprigAllowed are the functions of sprig whose result depends on their arguments alone. Left out besides: squote and
// quote, which do not escape for SQL; default, which overrides an explicit false; and those that take a size.
const sprigAllowed = `add sub mul div mod max min add1 int int64 atoi toString toStrings
	upper lower title trim trimAll trimPrefix trimSuffix nospace substr trunc replace cat snakecase camelcase kebabcase
	contains hasPrefix hasSuffix join splitList sortAlpha plural b64enc sha1sum sha256sum adler32sum
	regexMatch regexFind regexFindAll regexReplaceAll regexSplit regexQuoteMeta
	list first last rest initial append prepend concat reverse uniq without has compact
	dict get hasKey pick omit ternary empty coalesce all any toJson`

var pureFunctions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	functions := template.FuncMap{"index": index, "fail": fail}
	for name := range strings.FieldsSeq(sprigAllowed) {
		functions[name] = all[name]
	}
	for _, name := range []string{"replace", "regexReplaceAll"} {
		replace := all[name].(func(a, b, c string) string)
		functions[name] = func(a, b, c string) string { guardProduct(a, b, c); return replace(a, b, c) }
	}
	join := all["join"].(func(string, any) string)
	functions["join"] = func(separator string, list any) string { guardProduct(separator, list); return join(separator, list) }
	functions["printf"] = func(format string, args ...any) string {
		guardProduct(format, args)
		return fmt.Sprintf(format, args...)
	}
	return functions
})

// FunctionNames gives the parser every function that a template can call: the pure ones, and its own.
func FunctionNames(own template.FuncMap) map[string]any {
	names := maps.Clone(pureFunctions())
	maps.Copy(names, own)
	for name := range strings.FieldsSeq("and or not len slice eq ne lt le gt ge print println") {
		names[name] = true
	}
	return names
}

// Refusal is the error of a template that has called `fail`.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func fail(reason string) (string, error) { return "", Refusal(reason) }

// index replaces the built-in function, which gives nothing for a missing key.
func index(collection, key any) (any, error) {
	c, k := reflect.ValueOf(collection), reflect.ValueOf(key)
	switch {
	case c.Kind() == reflect.Slice && k.CanInt() && k.Int() >= 0 && k.Int() < int64(c.Len()):
		return c.Index(int(k.Int())).Interface(), nil
	case c.Kind() == reflect.Map && k.IsValid() && k.Type().AssignableTo(c.Type().Key()) && c.MapIndex(k).IsValid():
		return c.MapIndex(k).Interface(), nil
	}
	return nil, fmt.Errorf("there is no entry %#v", key)
}
