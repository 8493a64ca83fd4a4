package export

// Server is a data server.
type Server struct {
	IConnect                             ID `link:"self"`
	ITechno                              ID `link:"SnpTechno"`
	ITxtJavaURL                          ID `link:"SnpMtxt"`
	GlobalID, ConName, UserName, JavaURL string
}

// PhysicalSchema is a schema of a server, or a folder of files.
type PhysicalSchema struct {
	IPschema                          ID `link:"self"`
	IConnect                          ID `link:"SnpConnect"`
	GlobalID, CatalogName, SchemaName string
}

// LogicalSchema is the name by which models refer to a physical schema.
type LogicalSchema struct {
	ILschema              ID `link:"self"`
	ITechno               ID `link:"SnpTechno"`
	GlobalID, LschemaName string
}

// Context is an environment, such as test or production.
type Context struct {
	IContext              ID `link:"self"`
	GlobalID, ContextCode string
	DefCont               Flag
}

// Binding gives a logical schema its physical one in a context.
type Binding struct {
	IContext ID `link:"SnpContext"`
	ILschema ID `link:"SnpLschema"`
	IPschema ID `link:"SnpPschema"`
}

// Model is a group of datastores in one logical schema.
type Model struct {
	IMod                                       ID `link:"self"`
	ITrtKjm                                    ID `link:"SnpTrt"`
	GlobalID, CodMod, LschemaName, TechIntName string
}

// Table is a datastore: a table, a view or a file.
type Table struct {
	ITable                                                         ID `link:"self"`
	IMod                                                           ID `link:"SnpModel"`
	ITxtDesc                                                       ID `link:"SnpTxtHeader"`
	GlobalID, TableName, ResName, TableAlias, TableType, TableDesc string
	FileFormat, FileSepField, FileSepRow, FileEncField, FileDecSep string
	FileEscChar, FileNullValue                                     string
	FileFirstRow                                                   int
}

// Column is a datastore's column.
type Column struct {
	ICol                                                       ID `link:"self"`
	ITable                                                     ID `link:"SnpTable,owner"`
	ITxtColDesc                                                ID `link:"SnpTxtHeader"`
	GlobalID, ColName, ColDesc, SourceDt, DefValue, ScdColType string
	ColFormat, ColDecSep, RecCodeList, ColNullIfErr            string
	Pos, Longc, FilePos, Bytes                                 int
	Scalec                                                     *int
	ColMandatory, CheckFlow                                    Flag
}

// Key is a primary key, an alternate key or an index.
type Key struct {
	IKey                        ID `link:"self"`
	ITable                      ID `link:"SnpTable,owner"`
	GlobalID, KeyName, ConsType string
	IndActive, CheckFlow        Flag
}

// KeyColumn is one column of a key.
type KeyColumn struct {
	IKey ID `link:"SnpKey,owner"`
	ICol ID `link:"SnpCol"`
	Pos  int
}

// Reference is a foreign key.
type Reference struct {
	IJoin                    ID `link:"self"`
	ITableFk                 ID `link:"SnpTable"`
	ITablePk                 ID `link:"SnpTable"`
	ITxtComplex              ID `link:"SnpTxtHeader"`
	GlobalID, FkName, FkType string
	IndActive, CheckFlow     Flag
}

// ReferenceColumn is one pair of columns of a foreign key.
type ReferenceColumn struct {
	IJoin     ID `link:"SnpJoin,owner"`
	IColFk    ID `link:"SnpCol"`
	IColPk    ID `link:"SnpCol"`
	PkColName string
	Pos       int
}

// Condition is a datastore's rule or filter.
type Condition struct {
	ICond                                  ID `link:"self"`
	ITable                                 ID `link:"SnpTable,owner"`
	ITxtCondSQL                            ID `link:"SnpTxtHeader"`
	ITxtCondMess                           ID `link:"SnpTxtHeader"`
	GlobalID, CondName, CondType, CondMess string
	IndActive, CheckFlow                   Flag
}
