package taskfile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// FuzzParse reads a text in every format. Each task must be a JSON object with a name of its own, and Windows line ends must change nothing.
func FuzzParse(f *testing.F) {
	f.Add("Fix the test\n\n# A title\nUpdate the manual\n")
	f.Add(`{"name": 7, "Prompt": "Go", "max-turns": null}` + "\n" + `{"name": "b", "label": ["a=b"]}`)
	f.Add("[\n\"a\", {\"name\": \"b\"}]")
	f.Add("---\na: b\n---\n# T\n- [ ] a\n\t- [x] b\n  <!-- c -->\n1. [x] d\n\n> e\n")
	f.Add("T\n=\n## A\na\n```\n# b\n```\n## B\nb\n- c\n")
	f.Add("x-a: &a {check: no}\ntasks:\n- <<: *a\n  prompt: |\n    b\n- c\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, file := range []string{"tasks.txt", "tasks.json", "tasks.md", "tasks.yaml"} {
			lines, _, err := parse(file, text)
			if err != nil {
				continue
			}
			names := map[string]bool{}
			for _, line := range lines {
				var fields map[string]json.RawMessage
				if json.Unmarshal(line.Fields, &fields) != nil || line.Number < 1 || line.Name != "" && names[line.Name] {
					t.Fatalf("%s:%d, %q, has %s", file, line.Number, line.Name, line.Fields)
				}
				names[line.Name] = true
			}
			if strings.Contains(text, "\r") {
				continue
			}
			resaved, _, err := parse(file, strings.ReplaceAll(text, "\n", "\r\n"))
			if err != nil || !reflect.DeepEqual(resaved, lines) {
				t.Fatalf("with CRLF, the tasks of %s went from %v to %v: %v", file, lines, resaved, err)
			}
		}
	})
}
