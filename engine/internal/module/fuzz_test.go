package module

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kmrun/kmrun/engine/internal/mapping"
	"github.com/kmrun/kmrun/internal/diag"
	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/sqltext"
	"github.com/kmrun/kmrun/km"
)

// alone reads an IKM that has no parent, and whose parts are all empty.
func alone(text string) (*Module, error) {
	m, err := parseFile(Integrate, "x", file{path: "x.sql", text: text}, func(part mapping.Name) (file, error) { return file{path: part.Text}, nil })
	if err == nil {
		err = m.inherit(&Module{Options: kindOptions[Integrate]})
	}
	return m, err
}

func someColumns() []Column {
	all := make([]Column, 6)
	for i, onChange := range append([]string{""}, mapping.OnChangeValues...) {
		all[i] = NewColumn(dialect.Postgres, fmt.Sprint("c", i), dialect.Type{Kind: dialect.Date})
		all[i].OnChange, all[i].Key, all[i].New, all[i].Tags = onChange, i == 0, i%2 == 1, []string{onChange}
	}
	return all
}

func expectPlaces(t *testing.T, text string, err error) {
	t.Helper()
	var errs diag.List
	errs.Add(err)
	// YAML has more line ends than SQL, and reports the line after the last.
	lines := 2 + len(text) - len(strings.NewReplacer("\n", "", "\r", "", "\u0085", "", "\u2028", "", "\u2029", "").Replace(text))
	for _, err := range errs {
		mistake, ok := errors.AsType[*diag.Error](err)
		if !ok || mistake.Kind != diag.Invalid || mistake.Pos.File != "x.sql" || mistake.Pos.Line < 1 || mistake.Pos.Line > lines {
			t.Fatalf("%q: no place in the file has this mistake: %v", text, err)
		}
	}
}

// A built-in template is parsed on first use, so reading its KM does not show that it is right.
func TestEveryBuiltInTemplateParses(t *testing.T) {
	library := LibraryOf(nil)
	for _, kind := range append([]Kind{Core}, Kinds...) {
		for _, name := range names(kind, library.folders) {
			m, err := library.Get(kind, mapping.Name{Text: name})
			if err != nil {
				t.Fatal(err)
			}
			for _, template := range m.templates {
				if _, err := template.tree(); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}

// Any text is a KM or has mistakes at places in it. A KM's steps and fragments, written out again, are the same KM.
func FuzzKM(f *testing.F) {
	for _, name := range []string{"ikm/append.sql", "ikm/file.sql", "ikm/link.sql"} {
		text, err := fs.ReadFile(km.Files, name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add("-- why\n-- step: a if=f into=r\nA {{ names .Key }};\n-- step: b each=r\n{{ include \"f\" . }}\n-- fragment: f\n{{ cols \"not key\" | each \"{col}\" | join \",\" }}")
	f.Add("/* km\noptions: {o: {type: int, default: 1}}\ngrain: '{{ .Options.o }}'\n*/\n-- step: a dialect=oracle run exits=2\n{{ $x := 1 }}{{ range 3 }}{{ $x = list $x }}{{ end }}")
	f.Add("-- step: a\n{{ define \"a\" }}\n{{ if\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := alone(text)
		if expectPlaces(t, text, err); err != nil {
			return
		}
		scope := NewScope(dialect.Postgres, strings.ToUpper)
		scope.Columns, scope.Key = someColumns(), someColumns()[:1]
		scope.Options, _ = m.Bind(mapping.Use{}) // a required option is left unset
		r := m.Renderer(&scope, &scope)
		again := headerPattern.FindString(text) + "\n"
		for _, step := range m.Steps {
			_, err := r.Render(step)
			expectPlaces(t, text, err)
			again += fmt.Sprintf("%s\n-- step: %s %s\n%s\n\n", step.Comment, step.Name, step.Attributes, step.Text)
		}
		for _, fragment := range m.written {
			again += fmt.Sprintf("-- fragment: %s\n%s\n", fragment.Name, fragment.Text)
		}
		// Steps that move or drop others have done so already, and the last of two definitions counts.
		if slices.ContainsFunc([]string{"before=", "after=", "skip", "define", "block"}, func(word string) bool { return strings.Contains(text, word) }) {
			return
		}
		if twin, err := alone(again); err != nil || !slices.Equal(strings.Fields(twin.Behaviour()), strings.Fields(m.Behaviour())) {
			t.Fatalf("%q is not the same KM as %q: %v", again, text, err)
		}
	})
}

// Tidying changes no token but a closing semicolon, and has nothing to do a second time.
func FuzzTidy(f *testing.F) {
	for _, seed := range []string{"", "\n a \n\n\n -- b\n\n 'c\n\n' ;\n", "a; b", "BEGIN a;\n\n END;", "a /* b\n\n */ c", "1.e5 $a$\n\n"} {
		f.Add(seed)
	}
	texts := func(sql string) (all []string) {
		for token := range sqltext.All(sql) {
			all = append(all, sql[token.Start:token.End])
		}
		return all
	}
	f.Fuzz(func(t *testing.T, sql string) {
		statement, single := tidy(sql)
		if !single {
			return
		}
		if got, want := texts(statement), texts(sql); !slices.Equal(got, want) && !slices.Equal(append(got, ";"), want) {
			t.Fatalf("%q became %q", sql, statement)
		}
		if again, _ := tidy(statement); again != statement {
			t.Fatalf("%q became %q and then %q", sql, statement, again)
		}
	})
}

// Each column is picked by a selector or by its negation.
func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"", "all", "not (key or keep) AND new", "tag:version or time", "((key)", ")", "tag:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, selector string) {
		picked, err := Select(someColumns(), selector)
		if err != nil || len(selector) > maxSelectorWords-3 {
			return
		}
		others, err := Select(someColumns(), "not ("+selector+")")
		both := slices.SortedFunc(slices.Values(append(picked, others...)), func(a, b Column) int { return strings.Compare(a.Name, b.Name) })
		if err != nil || fmt.Sprint(both) != fmt.Sprint(someColumns()) {
			t.Fatalf("%q picks %v, and its negation %v: %v", selector, picked, others, err)
		}
	})
}

func TestReadingAKMTakesMemoryInProportion(t *testing.T) {
	allocated := func(start, unit string, n int) uint64 {
		var text strings.Builder
		text.WriteString(start)
		for i := range n {
			fmt.Fprintf(&text, unit, i)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = alone(text.String()) // mistakes have to be cheap too
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	for start, unit := range map[string]string{
		"":             "-- step: s%d\n{{ .Key }}" + strings.Repeat("\n", 50),
		"\n":           "-- fragment: f%d\n{{ nope }}\n",
		"-- step: s":   " when=option_%d",
		"-- step: s\n": "{{ if %d }}",
	} {
		if small, large := allocated(start, unit, 100), allocated(start, unit, 800); large > 16*small {
			t.Errorf("%q: 100 take %d bytes, and 800 take %d", unit, small, large)
		}
	}
}
