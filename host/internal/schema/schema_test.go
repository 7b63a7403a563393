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
		"My verdict is " + good + ", for these reasons.":  true,
		good + "\n\nI found nothing else.":                true,
		"I read:\n```go\nif a[0] { return []byte{} }\nx := {\"ok\": y}\n```\nSo:\n```json\n" + good + "\n```": true,
		"- [ ] see [1] and [this](there)\nThe result: `" + good + "`":                                         true,
		good + "\nAgain: " + good:                 true,
		`{"all": [` + good + `, {"ok": fal`:       false,
		`{"first": oops, "second": ` + good + `}`: false,
		`Here: {"inner": ` + good + `}`:           false,
		good + "\n" + `{"ok": false}`:             false,
		"```\n" + good + "\n```\n```\n{}\n```":    false,
		`{"ok": "true"}`:                          false,
		"":                                        false,
	} {
		if answer, err := s.Answer(reply); (err == nil) != fits || fits && answer != good {
			t.Errorf("%q gave %q, %v", reply, answer, err)
		}
	}
}

func TestAnswersThatCodeAndMarkupResemble(t *testing.T) {
	for _, c := range []struct{ schema, reply, want string }{
		{`{"type": "array"}`, "No findings: []", "[]"},
		{`{"type": "array"}`, "- [ ] a[0] and []byte\nI give up.", ""},
		{`{"type": "array"}`, "It was [] before.\n[{\"line\": 1},]", ""},
		{`{"type": "object"}`, "func f() {} is empty.\n{\"a\": 1}", `{"a": 1}`},
		{`{"type": "boolean"}`, "It is true that:\n```json\nfalse\n```", "false"},
		{`{"type": "integer"}`, "Of 3 files:\n2\n", "2"},
		{`{"type": "array"}`, strings.Repeat("[", 1<<20), ""},
		{`{"type": "array"}`, strings.Repeat("[1, {", 1<<18), ""},
	} {
		s, err := Compile([]byte(c.schema))
		if err != nil {
			t.Fatal(err)
		}
		if answer, err := s.Answer(c.reply); (err == nil) != (c.want != "") || err == nil && answer != c.want {
			t.Errorf("%.100q gave %.100q, %v", c.reply, answer, err)
		}
	}
}

func TestWhichValueIsTheAnswer(t *testing.T) {
	const (
		gate  = `{"$ref": "#/$defs/a", "$defs": {"a": {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"], "additionalProperties": false}}}`
		names = `{"type": "array", "items": {"type": "string"}}`
		count = `{"type": "integer"}`
		yes   = `{"ok": true}`
		no    = `{"ok": false}`
		quote = "I cannot give " + yes + " here.\n"
	)
	fenced := func(label, text string) string { return "```" + label + "\n" + text + "\n```\n" }
	for _, c := range []struct{ schema, reply, want string }{
		// What stands apart outranks what is quoted, whether or not it fits.
		{gate, quote + fenced("json", no), no},
		{gate, quote + "`" + no + "`", no},
		{gate, quote + "```json\n" + no + "```\nDone.", no},
		{gate, quote + fenced("json", `{"ok": false, "why": "race"}`), ""},
		{gate, quote + fenced("json", `{"ok": false,}`), ""},
		{gate, quote + fenced("json", `ok: false`), ""},
		{gate, quote + fenced("js", `{verdict: false}`), ""},
		{gate, quote + fenced("", `{"verdict": false} // a race`), ""},
		{gate, quote + fenced("json", "["+no+"]"), ""},
		{gate, quote + `{"verdict": fal`, ""},
		{gate, quote + "So: {\n\"verdict\": false\n}", ""},
		{gate, fenced("json", yes) + fenced("json", `{"ok": "no"}`), ""},
		{gate, fenced("json", `["a"]`) + fenced("", "0") + "So: " + no, no},
		{gate, fenced("go", "cases := []T{\n\t{\"a\", 1},\n}") + fenced("c", "void f()\n{\n\tg();\n}") + no, no},
		{names, "The test uses `[\"a\", \"b\"]`.\n" + fenced("json", `["uuid.go"]`), `["uuid.go"]`},
		{names, fenced("json", `["uuid.go"]`) + `The test uses ["a", "b"].`, `["uuid.go"]`},
		{names, "The test uses [\"a\"].\n[uuid.go]", ""},

		// A broken value yields no part of itself.
		{gate, "{\n  ok: false,\n  lint: " + yes + "\n}", ""},
		{gate, "So: { verdict: false, lint: " + yes + " }", ""},
		{gate, fenced("", "{ /* all */\nlint:\n"+yes+"\n}"), ""},
		{gate, "{'why': 'a } b', 'lint':\n" + yes + "\n}", ""},

		// A bracket in a sentence hides no answer.
		{gate, "It accepts a leading \"{\" unchecked.\n\n" + no, no},
		{gate, "It breaks on the '[' character.\n" + no, no},
		{gate, "It fails on `{\"a` and so:\n\n" + no, no},
		{gate, "It splits on `[\"{\"` wrongly. " + no, no},

		// Within sentences, one value must fit, and no other may look like a try at the answer.
		{gate, `With {"debug": true} and {} it is ` + no, no},
		{gate, "Not " + yes + `, but {"ok": false, "why": "race"}`, ""},
		{names, "I checked the range [0, 15] and found nothing: []", "[]"},
		{names, "The test uses `[\"a\"]`. The failing files are: []", ""},
		{names, `It was [], and is now [{"file": "a"}]`, ""},
		{`{"items": {"type": "integer", "maximum": 9}}`, "It was [], and is now [15]", ""},

		// A bare scalar or list may be a command's output.
		{count, "It printed:\n" + fenced("", "0") + "So the count is 12.", ""},
		{count, "There are 12. It printed:\n" + fenced("", "0"), ""},
		{count, fenced("", "12") + "So the count is 12, in v2 of utf8.go.", "12"},
		{`{"enum": ["pass", "fail"]}`, fenced("", `"pass"`) + `That is "stale", so "fail".`, ""},
		{names, fenced("", `["a"]`) + "So the failing files are: []", ""},

		{gate, strings.Repeat("`[\"a` ", 1<<17), ""},
		{gate, strings.Repeat("{} ", 1<<17), ""},
		{gate, strings.Repeat("```json\n{\n", 1<<16), ""},
		{count, strings.Repeat("1\n", 1<<16) + "2.", ""},
	} {
		s, err := Compile([]byte(c.schema))
		if err != nil {
			t.Fatal(err)
		}
		if answer, err := s.Answer(c.reply); (err == nil) != (c.want != "") || err == nil && answer != c.want {
			t.Errorf("%.100q gave %.100q, %v", c.reply, answer, err)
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
