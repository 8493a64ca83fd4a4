package service

import (
	"encoding/json"
	"slices"

	"github.com/kmrun/kmrun/engine/internal/cdc"
)

// The parts of an OpenAPI 3.0 document.
type (
	apiDocument struct {
		OpenAPI    string                             `json:"openapi"`
		Info       map[string]string                  `json:"info"`
		Security   []map[string][]string              `json:"security"`
		Paths      map[string]map[string]apiOperation `json:"paths"`
		Components apiComponents                      `json:"components"`
	}
	apiComponents struct {
		Schemas         map[string]schema            `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	}
	apiOperation struct {
		ID         string                `json:"operationId"`
		Summary    string                `json:"summary"`
		Tags       []string              `json:"tags"`
		Parameters []apiParameter        `json:"parameters,omitempty"`
		Body       *apiMessage           `json:"requestBody,omitempty"`
		Responses  map[string]apiMessage `json:"responses"`
	}
	apiParameter struct {
		Name        string `json:"name"`
		In          string `json:"in"`
		Description string `json:"description,omitempty"`
		Required    bool   `json:"required,omitempty"`
		Schema      schema `json:"schema"`
	}
	// apiMessage is a request's body or a response.
	apiMessage struct {
		Description string                       `json:"description"`
		Required    bool                         `json:"required,omitempty"`
		Content     map[string]map[string]schema `json:"content,omitempty"`
	}
)

// errorName cannot be a service's, since it has a dot.
const errorName = "kmrun.error"

func message(description string, of schema) apiMessage {
	return apiMessage{Description: description, Content: map[string]map[string]schema{"application/json": {"schema": of}}}
}

func requestBody(description string, of schema) *apiMessage {
	body := message(description, of)
	body.Required = true
	return &body
}

func document(resources []*resource) []byte {
	d := &apiDocument{
		OpenAPI: "3.0.3", Info: map[string]string{"title": "kmrun services", "version": "1"}, Security: []map[string][]string{{"token": {}}},
		Paths: map[string]map[string]apiOperation{},
		Components: apiComponents{
			Schemas:         map[string]schema{errorName: errorSchema()},
			SecuritySchemes: map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}},
		},
	}
	every := func(*column) bool { return true }
	for _, r := range resources {
		d.Components.Schemas[r.spec.Name] = r.rowSchema(every, every)
		if r.spec.Journal != nil {
			d.addJournal(r)
		} else {
			d.addTable(r)
		}
	}
	text, _ := json.MarshalIndent(d, "", "  ") // these types always encode
	return append(text, '\n')
}

// add completes an operation, whose ID is given as a verb.
func (d *apiDocument) add(r *resource, method, path string, op apiOperation, status string, answer apiMessage) {
	op.ID, op.Tags = op.ID+"_"+r.spec.Name, []string{r.spec.Name}
	op.Responses = map[string]apiMessage{status: answer, "default": message("A failure", reference(errorName))}
	if d.Paths[path] == nil {
		d.Paths[path] = map[string]apiOperation{}
	}
	d.Paths[path][method] = op
}

func (r *resource) pagingParameters(cursor string) []apiParameter {
	return []apiParameter{
		{Name: "limit", In: "query", Description: "The size of a page", Schema: schema{Type: "integer", Minimum: 1, Maximum: r.spec.MaxPage}},
		{Name: "after", In: "query", Description: "The `" + cursor + "` of the page before", Schema: textSchema},
	}
}

func (d *apiDocument) addTable(r *resource) {
	var key, asOf []apiParameter
	for i, c := range r.key {
		key = append(key, apiParameter{Name: r.keyParameter(i), In: "path", Required: true, Schema: parameterSchema(c.Type)})
	}
	if r.history {
		asOf = []apiParameter{{Name: "as_of", In: "query", Description: "Gives the versions that were valid then", Schema: parameterSchema(asOfColumn.Type)}}
	}
	table, row := "/"+r.spec.Name, reference(r.spec.Name)
	page := objectOf(map[string]schema{"rows": arrayOf(row), "next": {Type: "string", Nullable: true}}, "rows", "next")
	d.add(r, "get", table, apiOperation{ID: "list", Summary: "List rows in the order of their key", Parameters: slices.Concat(r.pagingParameters("next"), asOf, r.filterParameters())},
		"200", message("A page", page))
	d.add(r, "get", r.rowPath(), apiOperation{ID: "get", Summary: "Get a row", Parameters: slices.Concat(key, asOf)}, "200", message("The row", row))
	if r.allows("insert") {
		body := requestBody("The row's values", r.rowSchema((*column).writable, r.required))
		d.add(r, "post", table, apiOperation{ID: "insert", Summary: "Insert a row", Body: body}, "201", message("The row as stored", row))
	}
	if r.allows("update") {
		body := requestBody("The values that change", r.rowSchema((*column).writable, func(*column) bool { return false }))
		d.add(r, "patch", r.rowPath(), apiOperation{ID: "update", Summary: "Change a row", Parameters: key, Body: body}, "200", message("The row as stored", row))
	}
	if r.allows("delete") {
		d.add(r, "delete", r.rowPath(), apiOperation{ID: "delete", Summary: "Delete a row", Parameters: key}, "204", apiMessage{Description: "The row is gone"})
	}
}

func (r *resource) filterParameters() []apiParameter {
	var parameters []apiParameter
	for _, c := range r.columns {
		for _, operator := range operators {
			p := apiParameter{Name: c.Name + "." + operator, In: "query", Schema: parameterSchema(c.Type)}
			switch {
			case r.byName[p.Name] != nil: // the name is another column's
				continue
			case operator == "null":
				p.Schema = schema{Type: "boolean"}
			case !c.comparable():
				continue
			case operator == "eq" || operator == "ne":
				p.Schema = arrayOf(p.Schema)
			}
			if operator == "eq" && !slices.Contains([]string{"limit", "after", "as_of"}, c.Name) {
				p.Name = c.Name
			}
			parameters = append(parameters, p)
		}
	}
	return parameters
}

func (d *apiDocument) addJournal(r *resource) {
	subscriber := []apiParameter{{Name: "subscriber", In: "path", Required: true, Schema: schema{Type: "string", Enum: r.spec.Subscribers}}}
	change := objectOf(map[string]schema{
		"operation":   {Type: "string", Enum: []string{cdc.Insert, cdc.Update, cdc.Delete, cdc.Truncate}},
		"transaction": {Type: "string", Format: "int64"}, "committed_at": {Type: "string", Format: "date-time"}, "row": reference(r.spec.Name),
	}, "operation", "transaction", "committed_at", "row")
	page := objectOf(map[string]schema{"changes": arrayOf(change), "position": textSchema, "more": {Type: "boolean"}, "journal": textSchema},
		"changes", "position", "more", "journal")
	position := objectOf(map[string]schema{"position": textSchema}, "position")
	d.add(r, "get", r.rowPath(), apiOperation{ID: "changes", Summary: "Read the changes after the acknowledged position", Parameters: slices.Concat(subscriber, r.pagingParameters("position"))},
		"200", message("A page", page))
	d.add(r, "put", r.rowPath(), apiOperation{ID: "acknowledge", Summary: "Acknowledge the changes up to a position", Parameters: subscriber, Body: requestBody("A page's position", position)},
		"200", message("The acknowledged position", position))
}
