package mapping

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	hidden = "***"
	// A shorter password is hidden only where it stands alone, as it would otherwise be cut out of ordinary words.
	shortPassword = 4
)

var word = regexp.MustCompile(`^\w+$`)

// Mask hides the passwords of all connections in text, however they are escaped or quoted.
func (p *Project) Mask(text string) string {
	p.secrets.once.Do(func() { p.secrets.forms = p.secretForms() })
	for _, form := range p.secrets.forms {
		switch {
		case form == "":
		case len(form) < shortPassword && word.MatchString(form):
			text = regexp.MustCompile(`\b`+form+`\b`).ReplaceAllString(text, hidden)
		default:
			text = strings.ReplaceAll(text, form, hidden)
		}
	}
	return text
}

// secrets are all the ways in which the project's passwords may be spelled.
type secrets struct {
	once  sync.Once
	forms []string
}

func (p *Project) secretForms() []string {
	var forms []string
	for connection := range p.connections {
		if address, err := p.URL(connection); err == nil {
			for _, password := range passwords(address) {
				forms = append(forms, spellings(password)...)
			}
		}
	}
	// The longest go first, so that no end of one is left showing because another is its start.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	return slices.Compact(forms)
}

// passwords finds those of a URL that Project.URL has escaped. It does not rely on the rest of the URL being valid.
func passwords(address string) []string {
	_, rest, _ := strings.Cut(address, "://")
	login, _ := splitLogin(rest)
	_, password, _ := strings.Cut(login, ":")
	found := []string{password, unescape(password)}
	for _, match := range passwordParam.FindAllStringSubmatch(address, -1) {
		found = append(found, match[2], unescape(match[2]))
	}
	return found
}

func spellings(password string) []string {
	goQuoted := strconv.Quote(password)
	backslashed := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password)
	return []string{
		password,
		url.QueryEscape(password),
		url.PathEscape(password),
		goQuoted[1 : len(goQuoted)-1],
		backslashed,
		strings.ReplaceAll(backslashed, `'`, `''`),
		strings.ReplaceAll(password, `'`, `''`),
		strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(password),
	}
}
