package mysql

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kmrun/kmrun/internal/dialect"
	"github.com/kmrun/kmrun/internal/driver"
)

//go:embed alphabet.sql
var alphabetSQL string

// privateUse is the first of the characters that Unicode leaves free, and that have no letter case.
const privateUse = '\ue000'

// Collations implements driver.Collator. A collation's name does not say which letters it takes for equal, so the
// server is asked that too, once for each collation.
func (s *session) Collations(ctx context.Context, relation string, columns []string) ([]*dialect.Collation, error) {
	items := make([]string, len(columns))
	for i, name := range columns {
		items[i] = "COLLATION(MAX(" + dialect.MySQL.Ident(name) + "))"
	}
	names, err := driver.Fetch(ctx, s, "SELECT "+strings.Join(items, ", ")+" FROM "+relation+" WHERE 1 = 0")
	if err != nil {
		return nil, err
	}
	collations := make([]*dialect.Collation, len(columns))
	for i, name := range names[0] {
		if name.Text == "binary" {
			continue
		}
		known, found := s.database.collations.Load(name.Text)
		if !found {
			if known, err = s.readCollation(ctx, name.Text); err != nil {
				return nil, err
			}
			s.database.collations.Store(name.Text, known)
		}
		collations[i] = known.(*dialect.Collation)
	}
	return collations, nil
}

func (s *session) readCollation(ctx context.Context, name string) (*dialect.Collation, error) {
	charset, _, _ := strings.Cut(name, "_")
	rows, err := driver.Fetch(ctx, s, fmt.Sprintf(alphabetSQL, dialect.MySQL.Ident(charset), dialect.MySQL.Ident(name)))
	if err != nil {
		return nil, err
	}
	collation := &dialect.Collation{Name: name, Spreads: true, Binary: strings.HasSuffix(name, "_bin")}
	w := weights{of: map[rune]string{}}
	for _, row := range rows {
		code, err := strconv.ParseInt(row[0].Text, 10, 32)
		if err != nil {
			return nil, err
		}
		w.letters, w.of[rune(code)] = append(w.letters, rune(code)), row[1].Text
		if code == 'a' {
			// A collation that compares in several passes, such as letters and then accents, has no order of single letters.
			collation.Pads, collation.Unsortable = isTrue(row[2]), !isTrue(row[3])
		}
	}
	w.describe(collation)
	return collation, nil
}

// weights holds what a collation compares each of some letters by, in hexadecimal.
type weights struct {
	letters []rune
	of      map[rune]string
}

// describe works out which letters are equal, and in which order they stand.
func (w weights) describe(c *dialect.Collation) {
	isCapital := func(rune) bool { return false }
	if w.of['a'] == w.of['A'] {
		c.Case, isCapital = dialect.IgnoreAllCase, func(r rune) bool { return unicode.ToLower(r) != r }
	}
	// The first small letter of each weight stands for the others.
	standIn := map[string]string{}
	for _, r := range w.letters {
		if weight := w.of[r]; weight != "" && !isCapital(r) && standIn[weight] == "" {
			standIn[weight] = string(r)
		}
	}
	unit := len(w.of['a'])
	spell := func(weight string) string {
		var parts strings.Builder
		for rest := weight; len(rest) >= unit && standIn[rest[:unit]] != ""; rest = rest[unit:] {
			parts.WriteString(standIn[rest[:unit]])
			if len(rest) == unit { // as the weight of ß is that of ss
				return parts.String()
			}
		}
		return standIn[weight]
	}
	var alphabet []rune
	for _, r := range w.letters {
		weight := w.of[r]
		small, known := w.of[unicode.ToLower(r)]
		switch {
		case isCapital(r) && (small != weight && (known || standIn[weight] != "") || r == 'İ'): // databases disagree on the small İ
			if standIn[weight] == "" && weight != "" {
				own := privateUse + rune(len(c.Capitals))
				standIn[weight], w.of[own], alphabet = string(own), weight, append(alphabet, own)
			}
			c.Capitals = append(c.Capitals, dialect.Equivalent{Letter: string(r), Equals: spell(weight)})
		case isCapital(r), r == ' ' && weight == "":
		case spell(weight) != string(r):
			c.Letters = append(c.Letters, dialect.Equivalent{Letter: string(r), Equals: spell(weight)})
		default:
			alphabet = append(alphabet, r)
		}
	}
	byWeight := func(a, b rune) int { return strings.Compare(w.of[a], w.of[b]) }
	if !slices.IsSortedFunc(alphabet, byWeight) {
		c.Alphabet = string(slices.SortedFunc(slices.Values(alphabet), byWeight))
	}
}
