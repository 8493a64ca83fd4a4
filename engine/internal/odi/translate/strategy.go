package translate

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
)

// strategy is what an IKM does with its options.
type strategy struct {
	ikm                             string
	truncate, noUpdates, header     bool
	flowControl, recycle, noDeletes bool
}

func (s strategy) updates() bool { return s.ikm != "append" && s.ikm != "file" }

const (
	stockTechnology = `(?:SQL|Oracle|Hive|MSSQL|MySQL|PostgreSQL|DB2(?: UDB| 400)?|Teradata|Netezza|Sybase(?: ASE| IQ)?|Informix|File|Spark|Access)`
	stockVariant    = `(?: \((?:Built-In|DBLINK|PL SQL|row by row|DB Link|SQLLDR|EXTERNAL TABLE|BULK|BCP|JYTHON|SQOOP|LOAD DATA)\))?$`
)

// stockIKMs recognises the IKMs that come with ODI by their names.
var stockIKMs = []struct {
	name func() *regexp.Regexp
	ikm  string
}{
	{stockIKM(`(?:Control Append|Append|Insert)`), "append"},
	{stockIKM(`(?:Incremental Update \(MERGE\)|Merge)`), "merge"},
	{stockIKM(`Incremental Update`), "scd1"},
	{stockIKM(`Slowly Changing Dimension`), "scd2"},
	{onFirstUse(`(?i)^IKM SQL to Hive-HBase-File \(SQOOP\)$`), "append"},
}

func stockIKM(strategy string) func() *regexp.Regexp {
	return onFirstUse(`(?i)^IKM ` + stockTechnology + `(?: to ` + stockTechnology + `)? ` + strategy + stockVariant)
}

// onFirstUse puts off compiling a large pattern, which would slow the start of every command.
func onFirstUse(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// stockKM recognises the other KMs that come with ODI.
var stockKM = onFirstUse(`(?i)^[LCRJS]KM ` + stockTechnology + `(?: to ` + stockTechnology + `)?` +
	`(?: (?:1[012][gc] )?(?:Simple|Consistent|Multi-Connect|SQOOP|Direct|Pull|Push|LOAD DATA))*` + stockVariant)

// hasFlowControl recognises the stock IKMs that have flow control, which is on unless a mapping turns it off.
var hasFlowControl = regexp.MustCompile(`(?i)Control Append|Incremental Update|Slowly Changing`)

var declaredStrategies = map[string]string{"CONTROLAPPEND": "append", "INCREMENTALUPDATE": "merge", "SLOWLYCHANGINGDIMENSION": "scd2"}

// builtIn names the IKM of the same strategy as a stock IKM.
func builtIn(km *repository.Procedure) string {
	for _, stock := range stockIKMs {
		if stock.name().MatchString(km.Name) {
			return stock.ikm
		}
	}
	return ""
}

// harmlessOptions say only how ODI does its work.
var harmlessOptions = strings.Fields(`CREATETARGTABLE CREATETARGETTABLE DELETETEMPORARYOBJECTS FLOWTABLEOPTIONS WORKTABLEOPTIONS CREATEFLOWINDEX
	COMPATIBLE VALIDATE VALIDATETARGETCOLUMNS ANALYZETARGET OPTIMIZERHINT INSERTHINT SELECTHINT MERGEHINT UPDATEHINT CONSTRAINTS INDEXES
	DETECTIONSTRATEGY AUTOCREATEDBLINK TEMPORARYFLOWINDEX SQOOPPARALLELISM SPLITBY TEMPDIR`)

func isOn(value string) bool {
	return value == "1" || strings.EqualFold(value, "true") || strings.EqualFold(value, "yes")
}

func (l *load) chooseStrategy(odi *repository.Load) strategy {
	s, km := strategy{ikm: "append", header: true}, odi.KM
	switch {
	case km == nil:
		l.todof("The export names no IKM for %s. Choose an ikm.", l.target.Name)
		return s
	case odi.Direct && !stockKM().MatchString(km.Name):
		l.todof("The custom KM %s writes the target, and its steps are not imported. If it only appends rows, remove this line.", km.Name)
	case odi.Direct:
	case builtIn(km) != "":
		s.ikm = builtIn(km)
	default:
		if declared := declaredStrategies[km.Strategy]; declared != "" {
			s.ikm = declared
		}
		l.todof("kmrun has no counterpart of %s, and its steps are not imported. Check that the ikm %s does the same, or write a KM.", km.Name, s.ikm)
	}
	if km.Defaults == nil && hasFlowControl.MatchString(km.Name) {
		s.flowControl = true
		l.notef("%s is not in the export, so the options that the mapping does not set have ODI's usual defaults, with flow control on.", km.Name)
	}
	options := maps.Clone(km.Defaults)
	if options == nil {
		options = map[string]string{}
	}
	for _, option := range odi.Options {
		key := repository.Fold(option.Name)
		fallback, known := options[key]
		bothOn, bothOff := isOn(fallback) && isOn(option.Value), fallback == "0" && option.Value == "false"
		unchanged := known && (fallback == option.Value || bothOn || bothOff)
		options[key] = option.Value
		if !unchanged && !slices.Contains(harmlessOptions, key) && !slices.Contains(knownOptions, key) {
			l.todof("The option %s of %s is set, and the importer does not know it. If it does not change the rows, remove this line.", option.Name, km.Name)
		}
	}
	l.applyOptions(&s, options)
	return s
}

// knownOptions lists those that applyOptions reads.
var knownOptions = strings.Fields(`TRUNCATE TRUNCATETARGETTABLE DELETEALL OVERWRITETARGETTABLE OVERWRITE FLOWCONTROL RECYCLEERRORS STATICCONTROL
	INSERT UPDATE COMMIT SYNCJRNDELETE GENERATEHEADER`)

func (l *load) applyOptions(s *strategy, options map[string]string) {
	on := func(key string) bool { return isOn(options[key]) }
	off := func(key string) bool { return options[key] != "" && !on(key) }
	s.truncate = on("TRUNCATE") || on("TRUNCATETARGETTABLE") || on("DELETEALL") || on("OVERWRITETARGETTABLE") || on("OVERWRITE")
	s.flowControl = on("FLOWCONTROL") || s.flowControl && !off("FLOWCONTROL")
	s.recycle, s.noUpdates, s.noDeletes, s.header = s.flowControl && on("RECYCLEERRORS"), off("UPDATE"), off("SYNCJRNDELETE"), !off("GENERATEHEADER")
	if on("STATICCONTROL") {
		l.notef("ODI checks the whole target after the load. Run kmrun check for that.")
	}
	if off("COMMIT") {
		l.notef("ODI leaves its transaction open for later steps, and kmrun commits each target by itself.")
	}
	if off("INSERT") {
		l.todof("ODI inserts no rows here, and every built-in IKM does. Join the target to keep only the keys that it has, or write a KM.")
	}
	switch {
	case l.table.File != "":
		s.ikm = "file"
	case s.truncate && s.ikm == "scd2":
		l.todof("ODI empties the dimension before each load, and scd2 keeps its history. If that is fine, remove this line.")
	case s.truncate: // an update of an empty table only inserts
		s.ikm = "append"
	}
}

// key lists the columns that identify a row.
func (l *load) key() []string {
	var key []string
	for _, a := range l.target.Attributes() {
		if l.strategy.ikm == "scd2" && l.code(a) == "NK" || l.strategy.ikm != "scd2" && a.Key {
			key = append(key, a.Name)
		}
	}
	if key == nil && l.strategy.ikm != "scd2" {
		key = l.target.UpdateKey
	}
	return columnNames(key)
}

// mapped reports whether the mapping loads all of some columns.
func (l *load) mapped(columns ...string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool {
		return !slices.ContainsFunc(l.file.Columns, func(c project.Column) bool { return strings.EqualFold(c.Name, name) })
	})
}

func yes(option string) project.Setting {
	return project.Setting{Name: option, Value: "true", Bare: true}
}

func (l *load) writeIKM() {
	s, ikm := l.strategy, &l.file.IKM
	ikm.Use = s.ikm
	switch {
	case s.ikm == "file":
		l.file.TargetFormat = l.targetFormat(l.target.Datastore, s.header)
		if s.truncate {
			ikm.Options = []project.Setting{yes("allow_empty")}
		} else {
			ikm.Options = []project.Setting{yes("append")}
		}
	case s.ikm == "append" && s.truncate: // ODI has no guard against an empty source
		ikm.Options = []project.Setting{yes("truncate"), yes("allow_empty")}
	case s.ikm == "append":
		l.remindf("Each run adds all its rows to %s again, as in ODI. If it is meant to replace them, add truncate: true to its ikm.", l.table.Table)
	default:
		if key := l.key(); len(key) > 0 && l.mapped(key...) {
			l.file.Key = key
		} else {
			l.todof("The export gives no key among the loaded columns, and %s needs one. Add key.", s.ikm)
		}
		if s.ikm == "scd2" {
			l.writeHistory()
		}
	}
}
