package module

import "regexp"

var fieldName = regexp.MustCompile(`\.([a-z_]\w*)`)

// Placeholders is a row that has <NAME> for every column that the KM's templates could ask of one. With it in place of
// a query's result, a step can be shown before anything has run.
func (m *Module) Placeholders() Row {
	row := Row{}
	for _, tree := range m.templates {
		for _, match := range fieldName.FindAllStringSubmatch(tree.Root.String(), -1) {
			row[match[1]] = "<" + match[1] + ">"
		}
	}
	return row
}
