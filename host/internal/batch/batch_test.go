package batch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func parse(file, text string) ([]Line, error) {
	problems := &Problems{File: file}
	lines, err := Parse(text, problems)
	if err != nil {
		return nil, err
	}
	return lines, problems.Err()
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"a.txt", "one\r\n\r\n  two  \rthree", `1 {"prompt":"one"}|3 {"prompt":"two"}|4 {"prompt":"three"}`},
		{"a.txt", "# a title\n#12 is broken\n[bug] so is this", `2 {"prompt":"#12 is broken"}|3 {"prompt":"[bug] so is this"}`},
		{"a.txt", `{ "Max-Turns" : 3, "name": 7, "model": null }`, `1 7{"max_turns":3}`},
		{"a.txt", "Tasks\n" + `{"prompt": "x"}`, "a.txt:2: this line is JSON"},
		{"a.jsonl", "Tasks\n" + `{"prompt": "x"}`, "a.jsonl:1: not valid JSON"},
		{"a.json", `[{"prompt": "x"}]`, "is one JSON list"},
		{"a.jsonl", `"x"`, "it is no JSON object"},
		{"a.jsonl", `{"prompt": "x", "Prompt": "y"}`, `"prompt" is there twice`},
		{"a.md", "```\none\n```", "Markdown fence"},
		{"a.txt", "\n# nothing\n", "has no task"},
		{"a.txt", strings.Repeat("x\n", MaxTasks+1), "which is the limit"},
		{"a.jsonl", strings.Repeat("x\n", 1000), "a.jsonl:20: not valid JSON: invalid character 'x' looking for beginning of value; write each task on one line, " +
			`as {"name": "…", "prompt": "…"}` + "\n…and more"},
	} {
		lines, err := parse(c.file, c.text)
		var got []string
		for _, line := range lines {
			got = append(got, fmt.Sprintf("%d %s%s", line.Number, line.Name, line.Fields))
		}
		if err == nil && strings.Join(got, "|") != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q gave %.200q, %v; want %s", c.text, got, err, c.want)
		}
	}
}

// Whatever is done to a file, a line that has begun keeps its run when it is there, no two tasks share a run or a name,
// and no run passes for that of other text.
func TestEditingAFileNeverRepeatsOrMixesUpTasks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var manifest Manifest
		begunWith := map[string]string{}
		for range 6 {
			var text []string
			for _, n := range random.Perm(8)[:1+random.IntN(8)] {
				if n < 5 {
					text = append(text, fmt.Sprintf(`{"prompt": "%d"}`, n))
				} else {
					text = append(text, fmt.Sprintf(`{"name": "task-%d", "prompt": "named %d"}`, n-4, n*10+random.IntN(2)))
				}
			}
			lines, err := parse("a", strings.Join(text, "\n"))
			if err != nil {
				t.Fatal(err)
			}
			manifest.Tasks, manifest.Retired = manifest.Match(lines, func(task Task) bool { return begunWith[task.UUID] != "" })
			seen := map[string]bool{}
			for i, task := range manifest.Tasks {
				asked := string(lines[i].Fields)
				was := begunWith[task.UUID]
				isRepeat := was == "" && slices.Contains(slices.Collect(maps.Values(begunWith)), asked)
				if seen[task.UUID] || seen[task.Name] || isRepeat || task.Changed != (was != "" && was != asked) {
					t.Fatalf("%+v is for %s, and was begun with %q, in\n%s", task, asked, was, strings.Join(text, "\n"))
				}
				seen[task.UUID] = true
				seen[task.Name] = true
				if was == "" && random.IntN(2) == 0 {
					begunWith[task.UUID] = asked
				}
			}
		}
	}
}

func TestALedgerPassesOverATornLineAndWaitsForAHalfWrittenOne(t *testing.T) {
	folder := Folder(t.TempDir())
	ledger := folder.Ledger()
	var seen []string
	for _, piece := range []string{"\n" + `{"uuid":"a"}`, "\n" + `{"uuid":"to`, "\n" + `{"uuid":`, `"b"}`, "\n" + `{"uuid":"c"}`} {
		file, err := os.OpenFile(folder.ledger(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(file, piece)
		file.Close()
		if err := ledger.ReadOn(func(e Entry) { seen = append(seen, e.UUID) }); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(seen, []string{"a", "b", "c"}) {
		t.Errorf("it saw %q", seen)
	}
}
