package oracle

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/kmrun/kmrun/internal/driver"
)

const (
	// beyondAnyCodePage has letters that only a database in Unicode holds together.
	beyondAnyCodePage = "éЖ漢한😀"
	lettersPerProbe   = 500
)

// alphabet is what a database's character set is known to hold. Oracle would store ¿ for any other letter, without a word.
type alphabet struct {
	mu               sync.Mutex
	probed, complete bool
	letters          map[rune]bool
}

// checkAlphabet refuses text that the database would change. It asks about each letter beyond ASCII once.
func (s *session) checkAlphabet(ctx context.Context, columns map[string][]string) error {
	a := &s.database.alphabet
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, texts := range columns {
		unknown := a.unknown(texts)
		if len(unknown) > 0 && !a.probed {
			lost, err := s.firstLost(ctx, []rune(beyondAnyCodePage))
			if err != nil {
				return err
			}
			a.probed, a.complete, a.letters = true, lost == 0, map[rune]bool{}
			if a.complete {
				return nil
			}
		}
		for letters := range slices.Chunk(unknown, lettersPerProbe) {
			if lost, err := s.firstLost(ctx, letters); err != nil {
				return err
			} else if lost != 0 {
				return driver.Refuse(name, fmt.Errorf("the database's character set has no %q", lost))
			}
			for _, letter := range letters {
				a.letters[letter] = true
			}
		}
	}
	return nil
}

func (a *alphabet) unknown(texts []string) (letters []rune) {
	if a.complete {
		return nil
	}
	seen := map[rune]bool{}
	for _, text := range texts {
		for _, letter := range text {
			if letter >= utf8.RuneSelf && !a.letters[letter] && !seen[letter] {
				letters, seen[letter] = append(letters, letter), true
			}
		}
	}
	return letters
}

// firstLost has the server repeat some letters, and returns the first that comes back as another, or 0.
func (s *session) firstLost(ctx context.Context, letters []rune) (rune, error) {
	rows, err := driver.Fetch(ctx, s, "SELECT '"+string(letters)+"' AS letters FROM DUAL")
	if err != nil {
		return 0, err
	}
	echo := []rune(rows[0][0].Text)
	for i, letter := range letters {
		if i >= len(echo) || echo[i] != letter {
			return letter, nil
		}
	}
	return 0, nil
}
