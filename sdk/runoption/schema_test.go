package runoption

import (
	"strings"
	"testing"
)

func TestOnlyPlainSchemasArePassedOn(t *testing.T) {
	closed := func(property string) string {
		return `{"type":"object","additionalProperties":false,"required":["a"],"properties":{"a":` + property + `}}`
	}
	for _, test := range []struct {
		schema       string
		tool, strict bool
	}{
		{closed(`{"type":["string","null"],"enum":["x",null]}`), true, true},
		{closed(`{"type":"array","items":` + closed(`{"type":"integer","minimum":1}`) + `}`), true, true},
		{closed(`{"type":"object","properties":{}}`), true, false},
		{`{"type":"object","additionalProperties":false,"properties":{"a":{"type":"string"}}}`, true, false},
		{`{"type":"object"}`, true, false},
		{`{"type":"array","items":{"type":"string"}}`, false, false},
		{`{"type":"object","x-note":1}`, false, false},
		{`{"type":"object","properties":{"a b":{"type":"string"}}}`, false, false},
		{closed(`{"$ref":"#"}`), false, false},
		{closed(`{"type":"array"}`), false, false},
		{closed(`true`), false, false},
		{closed(closed(closed(closed(closed(`{"type":"string"}`))))), false, false},
		{closed(`{"type":"string","description":"` + strings.Repeat("x", maxSchemaBytes) + `"}`), false, false},
		{``, false, false},
	} {
		tool := ToolSchema([]byte(test.schema)) != nil
		strict := StrictSchema([]byte(test.schema)) != nil
		if tool != test.tool || strict != test.strict {
			t.Errorf("%.200s: for a tool %v, strict %v", test.schema, tool, strict)
		}
	}
}

func TestASchemaLosesItsDraftAndKeepsItsOrder(t *testing.T) {
	const properties = `"properties":{"why":{"type":"string"},"answer":{"type":"string"}}`
	got := ToolSchema([]byte(`{"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", ` + properties + `}`))
	if string(got) != `{`+properties+`,"type":"object"}` {
		t.Errorf("got %s", got)
	}
}
