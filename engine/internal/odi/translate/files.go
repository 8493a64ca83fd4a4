package translate

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
)

// fileName is a file's path inside its folder, as a template.
func (t *translator) fileName(d *repository.Datastore, made *datastore) string {
	name := strings.ReplaceAll(d.Resource, `\`, "/")
	if !filepath.IsLocal(name) || strings.ContainsAny(name, ":<*?[") {
		made.problemf("The file of %s is named %s, which is no plain path inside its folder. Give it one, here and in its model.", d.Name, d.Resource)
		return untranslated + "_" + word(d.Name)
	}
	return replaceVariables(literally(name), func(mark byte, written string) (string, int) {
		v, length := t.longestVariable(written, "")
		if length == 0 && mark == '#' && strings.HasPrefix(name, "#"+written) {
			made.problemf("The file of %s is named %s, and the export lacks that variable.", d.Name, d.Resource)
		}
		return varAction(v.name), length
	})
}

// fileFormat reads a file's columns by their places, as ODI does. ODI skips a header and never reads its names.
func (t *translator) fileFormat(d *repository.Datastore, made *datastore, entry item) project.Format {
	format := project.Format{Encoding: t.schemas[d.Schema].encoding, Header: new(false), Skip: new(max(d.File.HeaderLines, 0))}
	if end := separator(d.File.RowEnd); strings.Trim(end, "\r\n") != "" {
		made.problemf("The rows of %s end in %q, and kmrun reads only lines. Convert the file first.", d.Name, end)
	}
	if d.File.Escape != "" || d.File.Null != "" {
		made.problemf("%s has the escape %q and the NULL %q, which the importer has not seen in use. Set escape and nulls in its model.", d.Name, d.File.Escape, d.File.Null)
	}
	if d.File.Fixed {
		fixedLayout(&format, d, made)
	} else {
		delimitedLayout(&format, d, made)
	}
	var decimals, dates []string
	for _, c := range d.Columns {
		if c.RecordCode != "" {
			made.problemf("%s takes only the records with the code %s in %s. Add that as the source's where.", d.Name, c.RecordCode, c.Name)
		}
		if c.NullIfUnreadable && made.types[columnName(c.Name)] != "text" {
			entry.notef("ODI loads NULL for a value of %s that it cannot read, and kmrun rejects the row. List such values under nulls.", c.Name)
		}
		switch kind := made.types[columnName(c.Name)]; {
		case strings.HasPrefix(kind, "decimal"):
			addOnce(&decimals, cmp.Or(c.DecimalSeparator, d.File.DecimalSeparator, "."))
		case (kind == "date" || kind == "timestamp") && c.DateFormat != "":
			addOnce(&dates, dateFormat(c.DateFormat))
		}
	}
	if len(decimals) == 1 && (decimals[0] == "." || decimals[0] == ",") {
		format.Decimal = decimals[0]
	} else if decimals != nil {
		entry.notef("Its numbers have the decimal marks %q, and a file has one setting. kmrun tells the mark from the values, or stops.", decimals)
	}
	dates = slices.DeleteFunc(dates, func(f string) bool { return f == "YYYY-MM-DD" })
	if len(dates) == 1 && dates[0] != "" {
		format.DateFormat = dates[0]
	} else if len(dates) > 0 {
		entry.notef("Its date formats are not one that date_format can spell. kmrun tells the order of day and month from the values, or stops.")
	}
	return format
}

var (
	badDelimiter = regexp.MustCompile(`["\r\n\x00\pL\pN]`)
	goodQuote    = regexp.MustCompile(`^[[:punct:]]$`)
)

func delimitedLayout(format *project.Format, d *repository.Datastore, made *datastore) {
	names := namer{}
	for _, c := range d.Columns {
		format.Names = append(format.Names, names.claim(columnName(c.Name)))
	}
	delimiter, quote := separator(d.File.Separator), d.File.Quote
	if len(quote) > 1 {
		quote = separator(quote)
	}
	if delimiter == "" || badDelimiter.MatchString(delimiter) || quote != "" && (!goodQuote.MatchString(quote) || strings.Contains(delimiter, quote)) {
		made.problemf("%s has the separator %q and the text delimiter %q, which kmrun cannot use. Set delimiter and quote in its model.", d.Name, delimiter, quote)
		return
	}
	// Without a text delimiter, ODI reads quotes as ordinary characters.
	format.Delimiter, format.Quote = strings.ReplaceAll(delimiter, "\t", "tab"), cmp.Or(quote, "none")
	if len(delimiter) > 1 {
		format.Delimiter = delimiter
	}
}

func fixedLayout(format *project.Format, d *repository.Datastore, made *datastore) {
	names, next := namer{}, 1
	for _, c := range slices.SortedStableFunc(slices.Values(d.Columns), func(x, y *repository.Column) int { return cmp.Compare(x.Start, y.Start) }) {
		start := cmp.Or(c.Start, next)
		if start < next || c.Width <= 0 {
			made.problemf("The column %s of %s overlaps another or has no width. Read the whole field, and cut it with substr.", c.Name, d.Name)
			continue
		}
		if start > next {
			format.Names, format.Widths = append(format.Names, names.claim(fmt.Sprint("filler_", next))), append(format.Widths, start-next)
		}
		format.Names, format.Widths, next = append(format.Names, names.claim(columnName(c.Name))), append(format.Widths, c.Width), start+c.Width
	}
}

// separator decodes a mark that ODI spells as \u002c or as 2C.
func separator(spelled string) string {
	if mark, err := strconv.Unquote(`"` + spelled + `"`); err == nil && strings.HasPrefix(spelled, `\u`) {
		return mark
	}
	if mark, err := hex.DecodeString(spelled); err == nil {
		letters := make([]rune, len(mark))
		for i, c := range mark {
			letters[i] = rune(c)
		}
		return string(letters)
	}
	return spelled
}

var (
	javaDate     = regexp.MustCompile(`^(yyyy|yy|MMM|MM?|dd?)([-./ ]?)(yyyy|yy|MMM|MM?|dd?)([-./ ]?)(yyyy|yy|MMM|MM?|dd?)(?:$|[ '])`)
	javaDatePart = map[string]string{"yyyy": "YYYY", "yy": "YY", "MMM": "MON", "MM": "MM", "M": "MM", "dd": "DD", "d": "DD"}
)

// dateFormat spells the date in a Java pattern as kmrun does, or gives nothing.
func dateFormat(pattern string) string {
	match := javaDate.FindStringSubmatch(pattern)
	if match == nil || match[1][0] == match[3][0] || match[1][0] == match[5][0] || match[3][0] == match[5][0] {
		return ""
	}
	return javaDatePart[match[1]] + match[2] + javaDatePart[match[3]] + match[4] + javaDatePart[match[5]]
}

// targetFormat is how ODI writes a file, as far as kmrun can do the same.
func (f *flow) targetFormat(d *repository.Datastore, header bool) project.Format {
	read := f.fileFormat(d, f.datastore(d), item{&project.Item{}})
	if d.File.Fixed || !slices.Contains([]string{"", ".csv", ".txt", ".tsv", ".dat"}, strings.ToLower(path.Ext(d.Resource))) {
		f.todof("%s has fixed widths or an unusual extension, and kmrun writes it as delimited text or as its extension says. Check the target's format.", d.Name)
	}
	f.notef("kmrun puts double quotes only around the values in %s that need them, and spells dates and numbers as its manual says.", d.Name)
	return project.Format{Delimiter: read.Delimiter, Encoding: read.Encoding, Decimal: read.Decimal, DateFormat: read.DateFormat, Header: &header}
}
