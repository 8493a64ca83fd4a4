package repository

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kmrun/kmrun/engine/internal/odi/export"
)

// Datastore is a table, a view or a file.
type Datastore struct {
	// Model is its model's code. Name is a label, and Resource the name of the table or the file.
	Model, Name, Resource string
	Alias, Description    string
	Schema                *Schema
	View                  bool
	// Undescribed means that the export has only its label, and no columns.
	Undescribed bool
	// Temporary means that a temporary interface fills it. Such a table is in no model.
	Temporary  bool
	Columns    []*Column
	Keys       []*Key
	References []Reference
	Conditions []Condition
	File       FileFormat
	// JKM is the name of its model's journalizing KM.
	JKM string
}

// FileFormat is how a file is laid out. The separators are spelled as in the export.
type FileFormat struct {
	Fixed                                      bool
	HeaderLines                                int
	Separator, RowEnd, Quote, DecimalSeparator string
	Escape, Null                               string
}

// Column is a datastore's column.
type Column struct {
	Name, Description, Type string
	Length                  int
	Scale                   *int
	Mandatory, CheckFlow    bool
	HasDefault              bool
	// Behaviour is its part in a slowly changing dimension, such as NK for the natural key.
	Behaviour string

	// These are for a file. Start counts from 1.
	Start, Width                             int
	DateFormat, DecimalSeparator, RecordCode string
	NullIfUnreadable                         bool
}

// Key is a primary or an alternate key.
type Key struct {
	Name    string
	Columns []string
	Primary bool
	// Checked means that flow control checks it.
	Checked bool
}

// Reference is a foreign key.
type Reference struct {
	Name string
	// Parent is nil if it was not exported, or if the reference is an expression and no list of columns.
	Parent      *Datastore
	Columns, To []string
	Checked     bool
}

// Condition is a rule for a datastore's rows.
type Condition struct {
	Name, Message string
	SQL           Expr
	Checked       bool
	// Filter means that it is no rule, and that ODI offers it to each new mapping that reads the datastore.
	Filter bool
}

// Column returns the column of a name in any letter case, or nil.
func (d *Datastore) Column(name string) *Column {
	if i := slices.IndexFunc(d.Columns, func(c *Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return d.Columns[i]
	}
	return nil
}

func (d *Datastore) key(name string) *Key {
	if i := slices.IndexFunc(d.Keys, func(k *Key) bool { return k.Name == name }); i >= 0 {
		return d.Keys[i]
	}
	return nil
}

func (b *builder) readDatastores() {
	models := index(b.rows.SnpModel, func(m *export.Model) id { return m.IMod })
	columns := group(b.rows.SnpCol, func(c export.Column) id { return c.ITable })
	for _, row := range b.rows.SnpTable {
		model := models[row.IMod]
		if model == nil {
			b.Unread["SnpTable without its model"]++
			continue
		}
		d := &Datastore{
			Model: model.CodMod, Name: row.TableName, Alias: row.TableAlias, Resource: cmp.Or(row.ResName, row.TableName), View: row.TableType == "V",
			Description: cmp.Or(b.text(row.ITxtDesc).Text, row.TableDesc), Schema: b.schema(model.LschemaName, model.TechIntName),
			File: FileFormat{
				Fixed: row.FileFormat == "F", HeaderLines: row.FileFirstRow, Separator: row.FileSepField, RowEnd: row.FileSepRow,
				Quote: row.FileEncField, DecimalSeparator: row.FileDecSep, Escape: row.FileEscChar, Null: row.FileNullValue,
			},
		}
		if jkm := b.procedure(model.ITrtKjm); jkm != nil {
			d.JKM = jkm.Name
		}
		for _, c := range ordered(columns[row.ITable], func(c export.Column) int { return cmp.Or(c.Pos, c.FilePos) }) {
			d.Columns = append(d.Columns, &Column{
				Name: c.ColName, Description: cmp.Or(b.text(c.ITxtColDesc).Text, c.ColDesc), Type: c.SourceDt, Length: c.Longc, Scale: c.Scalec,
				Mandatory: c.ColMandatory.On(), CheckFlow: c.CheckFlow.On(), HasDefault: c.DefValue != "", Behaviour: c.ScdColType,
				Start: c.FilePos, Width: c.Bytes, DateFormat: c.ColFormat, DecimalSeparator: c.ColDecSep, RecordCode: c.RecCodeList,
				NullIfUnreadable: c.ColNullIfErr != "" && c.ColNullIfErr != "0",
			})
		}
		b.datastores[row.ITable], b.Datastores = d, append(b.Datastores, d)
		b.referenced[row.GlobalID], b.referenced[d.Model+"."+d.Name] = d, d
	}
	delete(b.referenced, "")
	b.readConstraints()
}

func (b *builder) readConstraints() {
	names := map[id]string{}
	for _, c := range b.rows.SnpCol {
		names[c.ICol] = c.ColName
	}
	keyColumns := group(b.rows.SnpKeyCol, func(c export.KeyColumn) id { return c.IKey })
	for _, row := range b.rows.SnpKey {
		key := &Key{Name: row.KeyName, Primary: row.ConsType == "PK", Checked: row.IndActive.On() && row.CheckFlow.On()}
		for _, c := range ordered(keyColumns[row.IKey], func(c export.KeyColumn) int { return c.Pos }) {
			key.Columns = append(key.Columns, names[c.ICol])
		}
		// A key that lacks a column would be another key. A mapping that names it then finds none.
		if d := b.datastores[row.ITable]; d != nil && (key.Primary || row.ConsType == "AK") && key.Columns != nil && !slices.Contains(key.Columns, "") {
			d.Keys = append(d.Keys, key)
		}
	}
	pairs := group(b.rows.SnpJoinCol, func(c export.ReferenceColumn) id { return c.IJoin })
	for _, row := range b.rows.SnpJoin {
		reference := Reference{Name: row.FkName, Parent: b.datastores[row.ITablePk], Checked: row.IndActive.On() && row.CheckFlow.On()}
		for _, c := range ordered(pairs[row.IJoin], func(c export.ReferenceColumn) int { return c.Pos }) {
			reference.Columns = append(reference.Columns, names[c.IColFk])
			reference.To = append(reference.To, cmp.Or(names[c.IColPk], c.PkColName))
		}
		if row.FkType == "C" || reference.Columns == nil || slices.Contains(reference.Columns, "") || slices.Contains(reference.To, "") {
			reference.Parent = nil
		}
		if d := b.datastores[row.ITableFk]; d != nil {
			d.References = append(d.References, reference)
		}
	}
	for _, row := range b.rows.SnpCond {
		if d := b.datastores[row.ITable]; d != nil {
			d.Conditions = append(d.Conditions, Condition{
				Name: row.CondName, Message: cmp.Or(b.text(row.ITxtCondMess).Text, row.CondMess), SQL: b.text(row.ITxtCondSQL),
				Checked: row.IndActive.On() && row.CheckFlow.On(), Filter: row.CondType == "F",
			})
		}
	}
}

// undescribed stands in for a datastore whose model was not exported.
func (b *builder) undescribed(name string, schema *Schema) *Datastore {
	key := "\x00" + schema.Name + "\x00" + name
	if b.referenced[key] == nil {
		b.referenced[key] = &Datastore{Name: name, Resource: name, Schema: schema, Undescribed: true}
	}
	return b.referenced[key]
}
