package forgetest

// Holding the mock of GitHub and its clients to GitHub's description of the API.

import (
	_ "embed" // The description is part of the test binary.
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

//go:embed openapi/github.json
var descriptionJSON []byte

var description = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(descriptionJSON) })

// checkRequest finds a request's operation, and refuses what is not described, even a parameter that GitHub would ignore.
func checkRequest(r *http.Request) (*openapi3filter.RequestValidationInput, error) {
	spec, _ := description()
	for template, item := range spec.Paths.Map() {
		values, matches := matchPath(template, strings.TrimPrefix(r.URL.EscapedPath(), apiPrefix))
		operation := item.GetOperation(r.Method)
		if !matches || operation == nil {
			continue
		}
		for name := range r.URL.Query() {
			if operation.Parameters.GetByInAndName("query", name) == nil {
				return nil, fmt.Errorf("%s has no parameter %s", operation.OperationID, name)
			}
		}
		input := &openapi3filter.RequestValidationInput{
			Request: r, PathParams: values, Options: &openapi3filter.Options{SkipSettingDefaults: true},
			Route: &routers.Route{Spec: spec, Path: template, PathItem: item, Method: r.Method, Operation: operation},
		}
		return input, openapi3filter.ValidateRequest(r.Context(), input)
	}
	return nil, fmt.Errorf("no such operation; if GitHub has it, add it to openapi/update")
}

func matchPath(template, path string) (values map[string]string, matches bool) {
	wanted, given := strings.Split(template, "/"), strings.Split(path, "/")
	if strings.HasSuffix(template, "{branch}") { // A branch's name may have slashes.
		given = strings.SplitN(path, "/", len(wanted))
	}
	if len(wanted) != len(given) {
		return nil, false
	}
	values = map[string]string{}
	for i, part := range wanted {
		if strings.HasPrefix(part, "{") {
			values[strings.Trim(part, "{}")], _ = url.PathUnescape(given[i])
		} else if part != given[i] {
			return nil, false
		}
	}
	return values, true
}

// replySchema is nil for a reply with no body. GitHub describes only some of each operation's errors, so the others get its general one.
func replySchema(route *routers.Route, status int) (*openapi3.Schema, error) {
	response := route.Operation.Responses.Status(status)
	switch {
	case response != nil && response.Value.Content.Get("application/json") != nil:
		return response.Value.Content.Get("application/json").Schema.Value, nil
	case status >= http.StatusBadRequest:
		return route.Spec.Components.Schemas["basic-error"].Value, nil
	case response == nil:
		return nil, fmt.Errorf("the status %d is not described", status)
	}
	return nil, nil
}

// complete gives a value each required field that it lacks: null where that is allowed, and otherwise a dull one.
func complete(value any, schema *openapi3.Schema) any {
	switch value := value.(type) {
	case []object:
		items := []any{}
		for _, item := range value {
			items = append(items, complete(item, schema.Items.Value))
		}
		return items
	case object:
		if len(schema.OneOf) > 0 && len(schema.OneOf[0].Value.Required) > 0 {
			return complete(value, schema.OneOf[0].Value)
		}
		for name, field := range value {
			if property := schema.Properties[name]; property != nil {
				value[name] = complete(field, property.Value)
			}
		}
		for _, name := range schema.Required {
			if _, has := value[name]; !has {
				value[name] = dullValue(schema.Properties[name].Value)
			}
		}
	}
	return value
}

func dullValue(schema *openapi3.Schema) any {
	switch {
	case schema.Nullable:
		return nil
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case schema.Format == "date-time":
		return "2026-01-02T03:04:05Z"
	case schema.Type.Is("string"):
		return "https://unused.invalid"
	case schema.Type.Is("integer"), schema.Type.Is("number"):
		return 0
	case schema.Type.Is("boolean"):
		return false
	case schema.Type.Is("array"):
		return []any{}
	}
	return complete(object{}, schema)
}
