package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/project"
	"github.com/kmrun/kmrun/engine/internal/odi/repository"
)

// bookkeeping lists the starts of the classes that hold layout, ODI's own definitions, or parts of objects that are reported whole.
var bookkeeping = strings.Fields(`SnpGrpState SnpState SnpObjState SnpDiagram SnpEntity SnpLink SnpOrigTxt SnpMorigTxt SnpTxtCrossr SnpFlexField SnpFfValue
	SnpConnectProp SnpModFolder SnpSubModel SnpTableFormatType SnpExecUnitGrp SnpPhyExpr SnpSrcSet SnpUeOrig SnpScen SnpVarScen SnpSeqScen
	SnpVarData SnpSeqData SnpUfunc SnpLpVar SnpLpStepVar SnpMtxt SnpTechno SnpDt SnpConvDt SnpLang SnpAction SnpLineAction SnpGrpAction
	SnpMapCompType SnpMapCpRole SnpMapPropDef SnpMapCpDef SnpKmTemplate SnpIndexType DwgExportSummary SnpExpTxt SnpLineTrtUe`)

// reportTheRest lists the objects that nothing is written for.
func (t *translator) reportTheRest() {
	for _, p := range t.odi.Procedures {
		reportProcedure(p, t.item(p.Kind, p.Name))
	}
	for _, name := range t.odi.Functions {
		t.item("user function", name).leaveOutf("Create it in the database, or write its SQL out. Each mapping that calls it has a todo.")
	}
	for _, s := range t.odi.Sequences {
		if entry := t.item("sequence", s.SeqName); s.DbSeqName == "" {
			entry.leaveOutf("ODI keeps this counter itself. Create a sequence in the database, and use NAME.NEXTVAL as the column's expression.")
		}
	}
	for _, s := range t.odi.Scenarios {
		t.item("scenario", s.Name).leaveOutf("A scenario is generated code. The importer reads the package or the mapping that it was generated from, as that is today.")
	}
	for _, class := range slices.Sorted(maps.Keys(t.odi.Unread)) {
		if !slices.ContainsFunc(bookkeeping, func(start string) bool { return strings.HasPrefix(class, start) }) {
			t.item("class", class).leaveOutf("The importer does not read objects of this class, and the export has %d.", t.odi.Unread[class])
		}
	}
}

func reportProcedure(p *repository.Procedure, entry item) {
	// Only the names of tasks are shown, since their text can hold passwords.
	var tasks []string
	for _, task := range p.Tasks {
		if task.Technology == "" {
			tasks = append(tasks, task.Name)
		} else {
			tasks = append(tasks, fmt.Sprintf("%s (%s)", task.Name, task.Technology))
		}
	}
	switch {
	case p.Kind == "procedure":
		entry.leaveOutf("kmrun has no procedures. Put SQL into a mapping's prepare or after, or run it with kmrun sql. " +
			"Run Groovy, Jython and ODI's tools from your scheduler, or as a program in a KM's step. kmrun creates missing targets itself.")
	case builtIn(p) != "":
		entry.Status = project.Differs
		entry.notef("The built-in IKM %s does its work. The importer goes by the name, so changes to your copy's steps are not imported.", builtIn(p))
		return
	case stockKM().MatchString(p.Name):
		entry.Status = project.Differs
		entry.notef("kmrun's built-in KMs do its work. The importer goes by the name, so changes to your copy's steps are not imported.")
		return
	default:
		entry.leaveOutf("It is no stock KM that the importer knows. If it does more than the built-in ones, start your own with kmrun km new %s/NAME.", strings.ToLower(p.Kind))
	}
	if tasks != nil {
		entry.notef("Its steps: %s.", strings.Join(tasks, "; "))
	}
}
