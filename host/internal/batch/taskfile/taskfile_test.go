package taskfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

var testKeys = Keys{
	"prompt": reflect.TypeFor[string](), "check": reflect.TypeFor[*string](), "worktree": reflect.TypeFor[*bool](), "max_turns": reflect.TypeFor[*int](),
}

func parse(file, text string) (lines []Line, warnings []string, err error) {
	problems := &Problems{File: file}
	if lines, err = Parse(text, testKeys, problems); err != nil {
		return nil, nil, err
	}
	return lines, problems.Warnings, problems.Err()
}

// example wants all the tasks and warnings, or a part of the error.
type example struct{ file, text, want string }

func check(t *testing.T, examples []example) {
	t.Helper()
	for _, c := range examples {
		lines, warnings, err := parse(c.file, c.text)
		var got []string
		for _, line := range lines {
			got = append(got, fmt.Sprintf("%d %s%s", line.Number, line.Name, line.Fields))
		}
		got = append(got, warnings...)
		if err == nil && strings.Join(got, "|") != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q gave %.200q, %v; want %s", c.text, got[:min(len(got), 5)], err, c.want)
		}
	}
}

func TestLines(t *testing.T) {
	check(t, []example{
		{"a.txt", "one\r\n\r\n  two  \rthree", `1 {"prompt":"one"}|3 {"prompt":"two"}|4 {"prompt":"three"}`},
		{"a.txt", "# a title\n#12 is broken\n[bug] so is this", `2 {"prompt":"#12 is broken"}|3 {"prompt":"[bug] so is this"}`},
		{"a.txt", `{ "Max-Turns" : 3, "name": 7, "model": null }`, `1 7{"max_turns":3}`},
		{"a.txt", "Tasks\n" + `{"prompt": "x"}`, "a.txt:2: this line is JSON"},
		{"a.jsonl", "Tasks\n" + `{"prompt": "x"}`, "a.jsonl:1: not valid JSON"},
		{"a.jsonl", `"x"`, "it is no JSON object"},
		{"a.jsonl", `{"prompt": "x", "Prompt": "y"}`, `"prompt" is there twice`},
		{"a.txt", "```\none\n```", "Markdown fence"},
		{"a.txt", "\n# nothing\n", "has no task"},
		{"a.txt", strings.Repeat("x\n", MaxTasks+1), "which is the limit"},
		{"a.jsonl", strings.Repeat("x\n", 1000), "a.jsonl:20: not valid JSON: invalid character 'x' looking for beginning of value; write each task on one line, " +
			`as {"name": "…", "prompt": "…"}` + "\n…and more"},
	})
}

func TestJSONLists(t *testing.T) {
	check(t, []example{
		{"a.json", "[\n \"a\",\n\n {\"name\": \"b\",\n \"Prompt\": \"c\"}, \"d\"\n]", `2 {"prompt":"a"}|4 b{"prompt":"c"}|5 {"prompt":"d"}`},
		{"a.json", "[\n\"a\",\n7]", "a.json:3: a task is a prompt"},
		{"a.json", "[\"a\",\n\"b\"\n\"c\"]", "a.json:3: not valid JSON"},
		{"a.json", "[]", "has no task"},
		{"a.json", `{"prompt": "a"}`, `1 {"prompt":"a"}`},
		{"stdin", `["a"]`, `1 {"prompt":"a"}`},
		{"stdin", "[\n\"a\",\n]", "stdin:3: not valid JSON"},
	})
}

func TestTables(t *testing.T) {
	check(t, []example{
		{"a.CSV", "a,b", "is a table"},
		{"a.xlsx", "PK", "is a table"},
	})
}

func TestMarkdownItems(t *testing.T) {
	check(t, []example{
		{"a.md", "# Tonight\n\n- [ ] Fix it\n  on Tuesday\n- [x] Done\n* [X] Too\n1. [ ] Last", `3 fix-it{"prompt":"Fix it\non Tuesday"}|7 last{"prompt":"Last"}`},
		{"a.md", "- [ ] a\n  - detail\n  - [x] step\n\n  ```\n  # no\n  - [ ] no\n  ```\n- [ ]\n-\n- [] b", "1 a{\"prompt\":\"a\\n- detail\\n- [x] step\\n\\n```\\n# no\\n- [ ] no\\n```\"}|11 b{\"prompt\":\"b\"}"},
		{"a.md", "- [ ] a\n\t- tab\nlazy", `1 a{"prompt":"a\n- tab\nlazy"}`},
		{"a.md", "## A\n- [ ] a\n## B\n- [ ] b\n## Notes\n- note\n\ntext", `2 a{"prompt":"a"}|4 b{"prompt":"b"}|a.md:6,8: this text is part of no task, so no runtime gets it`},
		{"a.md", "# T\n1. a\n2. [x](link)\n10. c\n    more", `2 a{"prompt":"a"}|3 x-link{"prompt":"[x](link)"}|4 c{"prompt":"c\nmore"}`},
		{"a.md", "---\ntitle: x\ntags:\n- y\n---\n- a", `6 a{"prompt":"a"}`},
		{"a.md", "---\n- [ ] a: b\n---\n- [ ] c", `2 a-b{"prompt":"a: b"}|4 c{"prompt":"c"}`},
		{"a.md", "<!--\n- [ ] no\n-->\n- [ ] a\n  <!-- hidden -->\n  b\n<!-- - [ ] no -->\n- [ ] <!-- x --> c", `4 a{"prompt":"a\nb"}|8 x-c{"prompt":"\u003c!-- x --\u003e c"}`},
		{"a.md", "- [ ] <!-- write here -->\n- [ ] a", `2 a{"prompt":"a"}`},
		{"a.md", "- [1] a", `1 1-a{"prompt":"[1] a"}`},
		{"a.md", "- [x] a\n- Group\n  - [x] b", "every task in a.md is ticked"},
		{"a.md", "- [x] a\n  - [ ] b", "a.md:2: this box is open, but its item at line 1"},
		{"a.md", "- Group\n  - [ ] b", "a.md:1: this item has no box, but has boxes"},
		{"a.md", "- [ ] a\n- b", "a.md:2: this item has no box, but others"},
		{"a.md", "- [ ] a\n-[ ] b", "a.md:2: this box starts no list item"},
		{"a.md", "- [ ] a\n- [-] b", "a.md:2: it is unclear whether"},
		{"a.md", "- a\n- ~~b~~", "a.md:2: it is unclear whether"},
		{"a.md", "- a ✅", "a.md:1: it is unclear whether"},
		{"a.md", "- [x] Add tests\n- [ ] add tests.", "a.md:2: this starts with the same words as line 1"},
		{"a.md", "- [ ] a:\n```\nx\n```", "a.md:2: this code is not part of the item at line 1"},
		{"a.md", "- [ ] a\n\n# B\n```\n- [ ] b\n", "a.md:4: this code fence is never closed"},
		{"a.md", "- [ ] a\n<!--\n- [ ] b", "a.md:2: this comment is never closed"},
		{"a.md", "---\ntitle: x\n- [ ] a", "a.md:1: this front matter is never closed"},
		{"a.md", "---\ncheck: make\n---\n- a", "a.md:2: front matter sets nothing"},
		{"a.md", "# Login\nIt fails. Steps:\n1. open\n2. click", "a.md:2: this text is in no item"},
		{"a.md", "# Tonight\none\ntwo", "name the file .txt"},
		{"a.md", "# T\n| a | b |\n|---|---|\n| 1 | 2 |", "a.md:2: this is a table"},
		{"a.md", "- a\n- b\u0000", "a.md:2: this is not text"},
		{"a.md", "# Tonight\n", "has no task"},
	})
}

func TestMarkdownSections(t *testing.T) {
	check(t, []example{
		{"a.md", "# T\n\n## Fix login!\nIt fails:\n- here\n### More\n```\n## no\n- [ ] no\n```\n\n---\n## [x] Old\n## Añadir\n<!-- no -->\nb", "3 fix-login{\"prompt\":\"Fix login!\\n\\nIt fails:\\n- here\\n### More\\n```\\n## no\\n- [ ] no\\n```\"}|14 añadir{\"prompt\":\"Añadir\\n\\nb\"}"},
		{"a.md", "# A\na\n# B\nb", `1 a{"prompt":"A\n\na"}|3 b{"prompt":"B\n\nb"}`},
		{"a.md", "T\n=\nintro\n\nA\n-\na", `5 a{"prompt":"A\n\na"}|a.md:3: this text is part of no task, so no runtime gets it`},
		{"a.md", "## [ ] A\na", `1 a{"prompt":"A\n\na"}`},
		{"a.md", "## A\n- a\n## B\nb", "a.md:2: these items may be tasks, or details"},
		{"a.md", "## A\ntext\n- [ ] a\n## B\nb", "a.md:3: this box may be a task, or a step"},
		{"a.md", "## A\n### B\nb\n## C\nc", "a.md:1: this heading may be one task, or a group"},
		{"a.md", "## A\n## B\nb", "a.md:1: this heading has nothing under it"},
		{"a.md", "# T\n### A\na\n## B\nb", "a.md:4: this heading is higher"},
		{"a.md", "- a\n## B\nb\n## C\nc", "a.md:1: this list is above the sections"},
		{"a.md", "## A\na\n## A\nb", "a.md:3: this starts with the same words"},
		{"a.md", "## Tasks\na | b\n--|--\n1 | 2", "a.md:2: this is a table"},
	})
}

func TestYAML(t *testing.T) {
	check(t, []example{
		{"a.yml", "- no\n- 1.10\n- name: 2027-01-04\n  prompt: |\n    a\n    b\n", `1 {"prompt":"no"}|2 {"prompt":"1.10"}|3 2027-01-04{"prompt":"a\nb\n"}`},
		{"a.yml", "Tasks:\n- {name: 1.10, prompt: null, check: true, Max-Turns: 3, worktree: no, after: [1.10, no], model: ~}", `2 1.10{"after":["1.10","no"],"check":"true","max_turns":3,"prompt":"null","worktree":false}`},
		{"a.yml", "- prompt: a # why\n  check: ''\n  schema: {type: object, maxItems: 2, const: '2'}", `1 {"check":"","prompt":"a","schema":{"type":"object","maxItems":2,"const":"2"}}`},
		{"a.yml", "---\nshared: &s {check: x, prompt: y}\ntasks:\n- <<: *s\n  prompt: a\n---\n", `4 {"check":"x","prompt":"a"}`},
		{"a.yml", "- a\n- Fix issue #12", `a.yml:2: YAML takes "#12" for a comment`},
		{"a.yml", "- name: a\n  prompt: Fix #12\n  check: x", `a.yml:2: YAML takes "#12" for a comment`},
		{"a.yml", "- prompt: é\n  check: ! grep x", "a.yml:2: YAML takes the ! for a tag"},
		{"a.yml", "- !urgent fix", "a.yml:1: YAML takes the ! for a tag"},
		{"a.yml", "- Login: fix it", `a.yml:1: "Login" is no key`},
		{"a.yml", "- prompt: a\n  prompt: b", `a.yml:2: "prompt" is there twice`},
		{"a.yml", "- a\n- prompt: a: b", "a.yml:2: not valid YAML"},
		{"a.yml", "- *lost", "a.yml: not valid YAML"},
		{"a.yml", "- a\n-\n- [b]", "a.yml:3: a task is a prompt"},
		{"a.yml", "- a\n---\n- b", "a.yml:2: a second YAML document"},
		{"a.yml", "check: x\ntasks: [a]", `a.yml:1: "check" is in no task`},
		{"a.yml", "one\ntwo", "a.yml:1: this is no list"},
		{"a.yml", "- &a {prompt: [*a]}", "a.yml:1: with its aliases written out"},
		{"a.yml", "- &a {<<: *a}", "a.yml:1: with its aliases written out"},
		{"a.yml", "tasks:\n", "has no task"},
	})
}

func TestAliasesAreBounded(t *testing.T) {
	var text strings.Builder
	text.WriteString("a0: &a0 [x, x]\n")
	for i := range 40 {
		fmt.Fprintf(&text, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	check(t, []example{{"a.yaml", text.String() + "tasks:\n- prompt: *a40", "a.yaml:43: with its aliases written out"}})
}

// Stored batches know their tasks by these hashes and names, so neither may ever change.
func TestHashesAndNamesAreStable(t *testing.T) {
	for file, text := range map[string]string{"a.txt": "a < b", "a.jsonl": `{"name": "x", "prompt": "a < b"}`, "a.json": `["a < b"]`, "a.yml": "- a < b", "a.md": "- a < b"} {
		if lines, _, err := parse(file, text); err != nil || lines[0].Hash() != "27c713d25af3b0ee5bff7d8c" {
			t.Errorf("%s gave %v, %v", file, lines, err)
		}
	}
	for title, want := range map[string]string{
		"**PROJ-12:** fix `a/b.go`":   "proj-12-fix-a-b-go",
		"Use the key abc123def456ghi": "use-the-key-g5zfcjt7",
		"Cafe\u0301":                  "café",
		"🎉":                           "task-mfdcthgv",
		"Move each of the old handlers to the new router, and test them": "move-each-of-the-old-handlers-to-the-new-router-qt4altzz",
	} {
		if got := nameOf(title); got != want {
			t.Errorf("%q is named %s; want %s", title, got, want)
		}
	}
}
