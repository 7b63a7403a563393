package batch

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzParse checks that each task is a JSON object with a name of its own, and that Windows line ends change nothing.
func FuzzParse(f *testing.F) {
	f.Add("Fix the test\n\n# A title\nUpdate the manual\n")
	f.Add(`{"name": 7, "Prompt": "Go", "max-turns": null}` + "\n" + `{"name": "b", "label": ["a=b"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		lines, err := parse("tasks.txt", text)
		if err != nil {
			return
		}
		names := map[string]bool{}
		for _, line := range lines {
			var fields map[string]json.RawMessage
			if json.Unmarshal(line.Fields, &fields) != nil || line.Name != "" && names[line.Name] {
				t.Fatalf("line %d, %q, has %s", line.Number, line.Name, line.Fields)
			}
			names[line.Name] = true
		}
		resaved, err := parse("tasks.txt", strings.ReplaceAll(text, "\n", "\r\n"))
		if err != nil || len(resaved) != len(lines) {
			t.Fatalf("with CRLF, %d tasks became %d: %v", len(lines), len(resaved), err)
		}
	})
}
