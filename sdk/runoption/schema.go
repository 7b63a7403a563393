package runoption

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"sync"
)

// A CLI or a service that dislikes a schema fails the whole run, while a schema that is left out costs at most a repair.
// So only a plain one is passed on: an object, in the keywords that mean the same in every draft and that all of them take.

// These are within the tightest limits of OpenAI's strict mode, and of an argument's length.
const (
	maxSchemaBytes = 15_000
	maxSchemaDepth = 5
	maxEnumValues  = 500
)

// propertyName is what Anthropic's service takes as the name of a tool's argument.
var propertyName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`) })

var plainKeywords = []string{
	"type", "title", "description", "enum", "properties", "required", "additionalProperties", "items", "minimum", "maximum", "minItems", "maxItems",
}

// ToolSchema returns the schema for a CLI that makes it the arguments of a tool, or nil if that might be refused.
func ToolSchema(schema []byte) []byte { return (&schemaCheck{}).root(schema) }

// StrictSchema returns the schema for OpenAI's strict mode, or nil if that might be refused.
func StrictSchema(schema []byte) []byte { return (&schemaCheck{strict: true}).root(schema) }

type schemaCheck struct {
	// strict demands that each object require all its properties and allow no others.
	strict     bool
	enumValues int
}

func (s *schemaCheck) root(schema []byte) []byte {
	var keywords map[string]json.RawMessage // raw, to keep the order of the properties, in which the model writes them
	if json.Unmarshal(schema, &keywords) != nil || string(keywords["type"]) != `"object"` || keywords["enum"] != nil {
		return nil
	}
	delete(keywords, "$schema") // Claude Code knows only draft 7 by name
	compact, err := json.Marshal(keywords)
	if err != nil || len(compact) > maxSchemaBytes || !s.plain(compact, 1) {
		return nil
	}
	return compact
}

type schemaNode struct {
	Type                 json.RawMessage
	Enum                 []json.RawMessage
	Properties           map[string]json.RawMessage
	Required             []string
	AdditionalProperties *bool
	Items                json.RawMessage
}

func (n schemaNode) hasType(name string) bool { return bytes.Contains(n.Type, []byte(`"`+name+`"`)) }

func (s *schemaCheck) plain(schema []byte, depth int) bool {
	var node schemaNode
	if depth > maxSchemaDepth || !hasPlainKeywords(schema) || json.Unmarshal(schema, &node) != nil || node.Type == nil {
		return false
	}
	s.enumValues += len(node.Enum)
	if s.enumValues > maxEnumValues || s.strict && !node.closed() {
		return false
	}
	for name, property := range node.Properties {
		if !propertyName().MatchString(name) || !s.plain(property, depth+1) {
			return false
		}
	}
	if node.hasType("array") || node.Items != nil {
		return s.plain(node.Items, depth+1)
	}
	return true
}

func hasPlainKeywords(schema []byte) bool {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(schema, &keywords) != nil {
		return false
	}
	for keyword := range keywords {
		if !slices.Contains(plainKeywords, keyword) {
			return false
		}
	}
	return true
}

func (n schemaNode) closed() bool {
	if !n.hasType("object") {
		return true
	}
	if n.Properties == nil || n.AdditionalProperties == nil || *n.AdditionalProperties {
		return false
	}
	return slices.Equal(slices.Sorted(maps.Keys(n.Properties)), slices.Sorted(slices.Values(n.Required)))
}
