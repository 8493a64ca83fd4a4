package mapping

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	hidden = "***"
	// contextBytes is how much of the text on each side of a password shows what it stands for.
	contextBytes = 40
	// longestUser is where PostgreSQL cuts the name of a user.
	longestUser = 63
)

var (
	word      = regexp.MustCompile(`^\w+$`)
	plainWord = regexp.MustCompile(`^([a-z_]+|[A-Z_]+)$`)
	// passwordLabel ends a text that a password follows: a keyword, a program's option, or an escaped character.
	passwordLabel = regexp.MustCompile(`(?i)((password|passwd|pwd|secret|token|identified by)\\?["']*[\s=:]+E?\\?["']*|(^|[\s"'])-[a-z]|%[0-9a-f]{2}|\\[nrt])$`)
	// A password also stands between loginStart and loginEnd, as in user:password@host and user/"password"@host.
	loginStart, loginEnd = regexp.MustCompile(`[:/]\\?"?$`), regexp.MustCompile(`^\\?"?@`)
	// A part of a dotted name follows nameStart or precedes nameEnd.
	nameStart, nameEnd = regexp.MustCompile("[\\w\"`]\\.[\"`]?$"), regexp.MustCompile("^[\"`]?\\.[\\w\"`]")
	// reachesPassword finds what in a KM can put a password into any text: a URL's parts, or a program with its environment.
	reachesPassword = regexp.MustCompile(`(?m)\.Password|\.Parameters|^\s*--\s*step:.*\srun\b`)
)

// Mask hides the passwords of all connections and the secret variables in text, however they are escaped or quoted. It leaves a name that
// happens to hold a password, since dim_*** beside a table dim_customer would give the password away.
func (p *Project) Mask(text string) string {
	p.secrets.once.Do(func() { p.secrets.all = p.findSecrets() })
	for _, s := range p.secrets.all {
		text = replaceWhere(text, s.text, s.shown, s.standsBetween)
	}
	return text
}

// secrets are all the ways in which the project's passwords may be spelled.
type secrets struct {
	once sync.Once
	all  []secret
}

// secret is one spelling of a password, and what is shown in its place.
type secret struct {
	text, shown string
	// isWord means that it can be part of a name. mayBeName means that even the whole word is more likely a name.
	isWord    bool
	mayBeName func() bool
}

// standsBetween reports whether the secret's text is the password, given what precedes and follows it.
func (s secret) standsBetween(before, after string) bool {
	if !s.isWord {
		return true
	}
	before = before[max(len(before)-contextBytes, 0):]
	switch {
	case startsWith(after, isNameRune):
		return false
	case passwordLabel.MatchString(before), loginStart.MatchString(before) && loginEnd.MatchString(after):
		return true
	case endsWith(before, isNameRune), nameStart.MatchString(before), nameEnd.MatchString(after):
		return false
	}
	return !s.mayBeName()
}

func (p *Project) findSecrets() []secret {
	var all []secret
	for connection := range p.connections {
		e, err := p.expandURL(connection)
		if err != nil {
			continue
		}
		user, found := credentials(e.url())
		if len(found) == 0 {
			all = append(all, strayPasswords(user, e.secrets)...)
		}
		for _, password := range found {
			mayBeName := sync.OnceValue(func() bool { return p.mayBeName(password) })
			for _, spelling := range spellings(password) {
				all = append(all, secret{text: spelling, shown: hidden, isWord: word.MatchString(spelling), mayBeName: mayBeName})
			}
		}
	}
	for _, v := range p.Vars {
		if v.secret == "" {
			continue
		}
		// A raw one may stand inside any word.
		for _, spelling := range spellings(v.Text) {
			isWord := len(spelling) < shortValue && word.MatchString(spelling)
			all = append(all, secret{text: spelling, shown: hidden, isWord: isWord, mayBeName: func() bool { return false }})
		}
	}
	// The longest go first, so that no end of one is left showing because another is its start.
	slices.SortFunc(all, func(a, b secret) int { return cmp.Or(len(b.text)-len(a.text), strings.Compare(a.text, b.text)) })
	return slices.CompactFunc(all, func(a, b secret) bool { return a.text == b.text })
}

// strayPasswords gives the secrets of a URL that has no password in a password's place. The user's name may be a name and a
// password that are joined by the wrong character, and a variable may have put its password anywhere.
func strayPasswords(user string, variables []string) (all []secret) {
	add := func(text, shown string) {
		for _, spelling := range spellings(text) {
			all = append(all, secret{text: spelling, shown: shown})
		}
	}
	if at := strings.IndexFunc(user, func(r rune) bool { return !isNameRune(r) && !strings.ContainsRune("-.#$[]", r) }); at >= 0 {
		add(user, user[:at]+hidden)
		add(user[:min(len(user), longestUser)], user[:at]+hidden)
	}
	for _, value := range variables {
		add(value, hidden)
	}
	return all
}

// mayBeName reports whether a password looks like an ordinary word or name, and can get into a text only as part of a login.
func (p *Project) mayBeName(password string) bool {
	if slices.ContainsFunc(p.givenVars, func(name string) bool { return p.Vars[name].Text == password }) {
		return false
	}
	return (plainWord.MatchString(password) || p.hasName(password)) && !p.kmsReachPasswords()
}

// hasName reports whether a mapping, or a schema, a table or a column that one names, has a name.
func (p *Project) hasName(name string) bool {
	for _, m := range p.Mappings {
		names := []string{m.Name}
		tables, _ := m.Reads()
		if m.Target != nil && m.Target.Table != nil {
			tables = append(tables, m.Target.Table)
		}
		for _, table := range tables {
			names = append(names, table.Name.Schema, table.Name.Name)
		}
		for _, c := range m.Columns {
			names = append(names, c.Name.Text)
		}
		if slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) }) {
			return true
		}
	}
	return false
}

// kmsReachPasswords looks at the project's own KMs. The built-in ones write a password only after its keyword.
func (p *Project) kmsReachPasswords() (reach bool) {
	for _, folder := range p.KMFolders() {
		_ = fs.WalkDir(os.DirFS(folder.Dir), ".", func(path string, _ fs.DirEntry, _ error) error { // what cannot be read cannot run
			if strings.HasSuffix(path, ".sql") {
				text, _ := readBounded(folder.join(path))
				reach = reach || reachesPassword.Match(text)
			}
			return nil
		})
	}
	return reach
}

// credentials finds the user and the passwords of a URL that Project.URL has escaped. It does not rely on the rest of
// the URL being valid.
func credentials(address string) (user string, passwords []string) {
	_, rest, _ := strings.Cut(address, "://")
	login, _ := splitLogin(rest)
	user, password, _ := strings.Cut(login, ":")
	passwords = []string{password, unescape(password)}
	for _, match := range passwordParam.FindAllStringSubmatch(address, -1) {
		passwords = append(passwords, match[2], unescape(match[2]))
	}
	return unescape(user), slices.DeleteFunc(passwords, func(text string) bool { return text == "" })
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

// replaceWhere replaces each occurrence of old for which a condition on the text before and after it holds.
func replaceWhere(text, old, replacement string, holds func(before, after string) bool) string {
	var out strings.Builder
	copied := 0
	for from := 0; old != ""; {
		at := strings.Index(text[from:], old)
		if at < 0 {
			break
		}
		at += from
		from = at + 1
		if holds(text[:at], text[at+len(old):]) {
			out.WriteString(text[copied:at] + replacement)
			copied, from = at+len(old), at+len(old)
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func isNameRune(r rune) bool { return r == '_' || isAlphanumeric(r) }

func startsWith(text string, is func(rune) bool) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return is(r)
}

func endsWith(text string, is func(rune) bool) bool {
	r, _ := utf8.DecodeLastRuneInString(text)
	return is(r)
}
