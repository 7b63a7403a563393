package schema

import (
	"fmt"
	"strings"
	"testing"
)

func TestCompile(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "<nil>",
		`{"$schema": "http://json-schema.org/draft-07/schema", "type": ["string", "null"]}`:                     "<nil>",
		`{"properties": {"type": {"const": {"type": "x"}}, "next": {"$ref": "#"}}}`:                             "<nil>",
		`{"allOf": [{"$ref": "#/$defs/a%20b"}, {"$ref": "#/$defs/a%20b"}], "$defs": {"a b": {"minimum": 1}}}`:   "<nil>",
		`{"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [{"$ref": "#/$defs/b"}]}, "b": {"$ref": "#/$defs/a"}}}`: "refers to itself",
		`{"items": {"not": {"$ref": "#/items"}}}`:                                                               "refers to itself",
		`{"$ref": "https://example.com/schema.json"}`:                                                           "only a $ref within",
		`{"$ref": "#/$defs/gone"}`:                               "leads nowhere",
		`{"properties": {"a": {"type": "int"}}}`:                 "#/properties/a has the type int",
		`{"$schema": "http://json-schema.org/draft-04/schema#"}`: "knows only",
		`{"pattern": "(?=a)"}`:                                   "pattern",
		`{"required": "a"}`:                                      "required",
		`[]`:                                                     "no JSON object",
		`{"description": "` + strings.Repeat("a", MaxSize) + `"}`: "over the limit",
	} {
		if _, err := Compile([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100s gave %v", text, err)
		}
	}
}

func TestAnswer(t *testing.T) {
	s, err := Compile([]byte(`{"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}`))
	if err != nil {
		t.Fatal(err)
	}
	const good = `{"ok": true}`
	for reply, fits := range map[string]bool{
		" " + good + "\r\n":                               true,
		good + "\nAPC_RESULT: fine":                       true,
		"Verdict:\n```json\n" + good + "\n```\nThat's it": true,
		"Here is my verdict.\n\n" + good:                  true,
		"I would not say " + good:                         false,
		good + "\n" + `{"ok": false}`:                     false,
		"```\n" + good + "\n```\n```\n{}\n```":            false,
		`{"ok": "true"}`:                                  false,
		"":                                                false,
	} {
		if answer, err := s.Answer(reply); (err == nil) != fits || fits && answer != good {
			t.Errorf("%q gave %q, %v", reply, answer, err)
		}
	}
}

func FuzzAnySchemaAndReply(f *testing.F) {
	f.Add(`{"$ref": "#/$defs/a", "$defs": {"a": {"items": {"$ref": "#"}}}}`, "[[[]]]")
	f.Add(`{"if": {"$ref": "#"}}`, "1")
	f.Fuzz(func(t *testing.T, text, reply string) {
		s, err := Compile([]byte(text))
		if err != nil {
			return
		}
		if answer, err := s.Answer(reply); err == nil && answer == "" {
			t.Error("an empty answer fits")
		}
	})
}
