package service

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kmrun/kmrun/internal/dialect"
)

// maxDigits bounds a number's text, whose cost grows faster than its length.
const maxDigits = 2000

var (
	plainName     = regexp.MustCompile(`^\w+$`)
	numberPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
	uuidPattern   = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	clockPattern  = regexp.MustCompile(`^((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d|24:00:00)(?:\.(\d+))?$`)
	stampPattern  = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d:\d\d)(?:\.(\d+))?([Zz]|[-+]\d\d:\d\d)?)?$`)

	errDigits = errors.New("has more digits than the column keeps")
)

// comparable reports whether a path or a filter can give the column's values.
func (c *column) comparable() bool {
	switch c.Type.Kind {
	case dialect.Unknown, dialect.JSON, dialect.Interval, dialect.Array, dialect.Native:
		return false
	default:
		return true
	}
}

// writable reports whether a request's body can. A type that is not read here might be rounded by the database.
func (c *column) writable() bool {
	return !c.Generated && (c.comparable() || c.Type.Kind == dialect.JSON)
}

// parse turns a client's text into the canonical text of a value that the column holds exactly. A cast in the database
// would round a number or cut a text, and so find or write another row than was asked for.
func (c *column) parse(text string) (string, error) {
	canonical, err := parseAs(text, c.Type)
	if err != nil {
		return "", refuse(badRequest, "%s: %s %v (%s)", c.Name, shown(text), err, c.Type)
	}
	return canonical, nil
}

func parseAs(text string, t dialect.Type) (string, error) {
	switch t.Kind {
	case dialect.Boolean:
		return text, unless(text == "true" || text == "false", "is not true or false")
	case dialect.Integer:
		n, err := strconv.ParseInt(text, 10, t.Bits)
		return strconv.FormatInt(n, 10), unless(err == nil, "is not a whole number in the column's range")
	case dialect.Decimal:
		return parseDecimal(text, t)
	case dialect.Float:
		return parseFloat(text, t.Bits)
	case dialect.Binary:
		bytes, err := base64.StdEncoding.DecodeString(text)
		return `\x` + hex.EncodeToString(bytes), unless(err == nil, "is not base64")
	case dialect.UUID:
		return strings.ToLower(text), unless(uuidPattern.MatchString(text), "is not a UUID with its hyphens")
	case dialect.Time:
		match := clockPattern.FindStringSubmatch(text)
		if match == nil {
			return "", errors.New("is not a time such as 08:30:00")
		}
		return withFraction(match[1], match[2], t.Scale)
	case dialect.Date, dialect.Timestamp, dialect.TimestampTZ:
		return parseStamp(text, t)
	default:
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return "", errors.New("is not UTF-8 without NUL characters")
		}
		return text, unless(t.Length == 0 || utf8.RuneCountInString(text) <= t.Length, "is too long")
	}
}

func unless(ok bool, complaint string) error {
	if ok {
		return nil
	}
	return errors.New(complaint)
}

func parseDecimal(text string, t dialect.Type) (string, error) {
	if len(text) > maxDigits || !numberPattern.MatchString(text) {
		return "", errors.New("is not a number")
	}
	number, _ := new(big.Rat).SetString(text) // the pattern is narrower than what it reads
	if t.Precision > 0 {
		unit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(-t.Scale))
		if units := unit.Quo(number, unit); !units.IsInt() || len(strings.TrimPrefix(units.Num().String(), "-")) > t.Precision {
			return "", errDigits
		}
	}
	digits, _ := number.FloatPrec()
	if _, fraction, _ := strings.Cut(text, "."); t.Precision == 0 && t.Spelling == "" && !strings.ContainsAny(text, "eE") {
		digits = len(fraction) // such a column keeps trailing zeros
	} else if t.Precision == 0 && t.Spelling != "" && digits > 0 {
		return "", errDigits // an integer of any size
	}
	return number.FloatString(digits), nil
}

func parseFloat(text string, bits int) (string, error) {
	if text == "NaN" || text == "Infinity" || text == "-Infinity" {
		return text, nil
	}
	given, err := strconv.ParseFloat(text, 64)
	if err != nil || !numberPattern.MatchString(text) {
		return "", errors.New("is not a number in the column's range")
	}
	shortest := strconv.FormatFloat(given, 'g', -1, bits)
	if back, _ := strconv.ParseFloat(shortest, 64); back != given && float64(float32(given)) != given {
		return "", errDigits
	}
	return shortest, nil
}

func parseStamp(text string, t dialect.Type) (string, error) {
	if text == "infinity" || text == "-infinity" {
		return text, nil
	}
	match := stampPattern.FindStringSubmatch(text)
	if match == nil {
		return "", errors.New("is not of the form 2026-01-31 or 2026-01-31T08:30:00; in a query, write + as %2B")
	}
	date, clock, fraction, zone := match[1], match[2], match[3], strings.ToUpper(match[4])
	if zone != "" && t.Kind != dialect.TimestampTZ {
		return "", errors.New("has a time zone, and the column has none")
	}
	if clock == "" {
		clock = "00:00:00"
	}
	if zone == "" {
		zone = "Z"
	}
	instant, err := time.Parse(time.RFC3339, date+"T"+clock+zone)
	instant = instant.UTC()
	if err != nil || instant.Year() < 1 || instant.Year() > 9999 {
		return "", errors.New("is not in the calendar")
	}
	if t.Kind == dialect.Date {
		return date, unless(clock == "00:00:00" && strings.Trim(fraction, "0") == "", "has a time of day")
	}
	return withFraction(instant.Format(time.DateTime), fraction, t.Scale)
}

func withFraction(seconds, fraction string, scale int) (string, error) {
	fraction = strings.TrimRight(fraction, "0")
	switch {
	case len(fraction) > scale:
		return "", errDigits
	case fraction == "":
		return seconds, nil
	}
	return seconds + "." + fraction, nil
}
