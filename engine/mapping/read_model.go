package mapping

func (l *loader) readModel(file string) {
	doc, ok := l.document(file, "a model")
	if !ok {
		return
	}
	r := l.record(doc, "table", "connection", "file", "columns", "key", "checks")
	model := &Model{Pos: doc.Name.Pos, Key: l.names(r["key"])}
	for _, entry := range l.columnEntries(r["columns"]) {
		typeField := entry
		if entry.Value.Kind == Map {
			if typeField = l.record(entry, "type")["type"]; !typeField.given() {
				l.failf(entry.Name.Pos, "column %q needs a type", entry.Name.Text)
			}
		}
		if typeName := l.name(typeField); typeName.Text != "" {
			model.Columns = append(model.Columns, ModelColumn{Name: entry.Name, Type: typeName})
		}
	}
	connection := l.connection(r["connection"], DefaultConnection)
	model.Checks = l.checks(r["checks"], connection)

	switch l.oneOf(r, model.Pos, "a model", "table", "file") {
	case "table":
		if t := l.table(l.name(r["table"]), connection); t != nil {
			l.addModel(tableLocation(t), model, Name{Text: t.Name.String(), Pos: t.Pos})
		}
	case "file":
		l.refuse(r, "is only for a table", "connection")
		if f := l.file(r); f != nil {
			l.addModel(l.fileLocation(f), model, Name{Text: f.Path, Pos: f.Pos})
		}
	}
}

func (l *loader) addModel(at location, model *Model, subject Name) {
	if other := l.models[at]; other != nil {
		l.failf(subject.Pos, "%s is already described in %s", subject.Text, other.Pos.File)
		return
	}
	l.models[at] = model
	if at.isGlob() {
		l.globModels = append(l.globModels, at)
	}
}

// fileModel finds the model of a path, or else the first whose glob matches it.
func (l *loader) fileModel(f *File) *Model {
	at := l.fileLocation(f)
	if model := l.models[at]; model != nil {
		return model
	}
	for _, glob := range l.globModels {
		if glob.matches(at) {
			return l.models[glob]
		}
	}
	return nil
}
