package frontmatter

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestEveryWayOfTypingAHeaderReadsTheSame(t *testing.T) {
	descriptions := []string{
		"description: Writes code: small", "Description: Writes code: small", "DESCRIPTION :   Writes code: small  ",
		`description: "Writes code: small"`, "description: 'Writes code: small' # why", "description: >\n  Writes code:\n  small",
		"description: |\n  Writes code: small", "description: Writes code:\n  small", "description:\n  Writes code: small",
	}
	lists := []string{
		"skills: a, b-c", "skills: a,b-c,", "Skills: [a, b-c]", `skills: ["a", 'b-c'] # two`, "skills:\n  - a\n  - b-c", "skills:\n- a # first\n- \"b-c\"",
		"skills:\n\t* a\n\t* b-c", "skills: [\n  a,\n  b-c\n]", `skills: "a, b-c"`, "skills: a; b-c", "skills:\n  - a\n\n  # - old\n  - b-c",
	}
	for _, description := range descriptions {
		for _, list := range lists {
			for _, newline := range []string{"\n", "\r\n"} {
				text := strings.ReplaceAll("\n--- \n"+description+"\n# a comment\n"+list+"\nalways_apply: Yes\n---\n\nBody\n---\nmore\n", "\n", newline)
				doc, err := Parse(text)
				if err != nil || doc.Text("description") != "Writes code: small" || !slices.Equal(doc.List("skills"), []string{"a", "b-c"}) ||
					!doc.Bool("alwaysApply") || doc.Body != "Body\n---\nmore" {
					t.Errorf("%q gave %q, %q, %q, %v", text, doc.Text("description"), doc.List("skills"), doc.Body, err)
				}
			}
		}
	}
}

func TestTextThatIsNotYAMLStaysAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"fixes bug #12": "fixes bug #12", `"a" or "b"`: `"a" or "b"`, `"C:\dir"`: `C:\dir`, "[draft] plan": "[draft] plan", "> 5 files": "> 5 files", "@me": "@me",
	} {
		if doc, _ := Parse("---\nv: " + typed + "\n---"); doc.Text("v") != want {
			t.Errorf("%s gave %q", typed, doc.Text("v"))
		}
	}
}

func TestAmbiguousHeadersAreRefused(t *testing.T) {
	if _, err := Parse("---\nrole: x\nBody"); !errors.Is(err, ErrUnclosed) {
		t.Errorf("unclosed: %v", err)
	}
	if _, err := Parse("---\nrole: x\nRole: y\n---"); err == nil {
		t.Error("a repeated key was accepted")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("---\nskills: [a, 'b'] # c\ndescription: >\n  a: b\n---\nBody")
	f.Add("\n  ---\n  Description: \"a\n  skills:\n  - a\n  ...\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		doc, err := Parse(text)
		dos, dosErr := Parse(strings.ReplaceAll(text, "\n", "\r\n"))
		if (err == nil) != (dosErr == nil) || doc.Body != dos.Body || doc.Text("description") != dos.Text("description") || !slices.Equal(doc.List("skills"), dos.List("skills")) {
			t.Errorf("CRLF reads differently: %+v, %+v", doc, dos)
		}
		if !strings.Contains(text, doc.Body) || slices.Contains(doc.List("skills"), "") {
			t.Errorf("body %q, skills %q", doc.Body, doc.List("skills"))
		}
	})
}

// In YAML, "? k" is a key, and a decoder compares each key with every other.
func TestLinesAfterAQuotedValueCostNoMoreThanTheirLength(t *testing.T) {
	allocations := func(lines int) float64 {
		doc, err := Parse("---\nname: 'x'\n" + strings.Repeat("? k\n", lines) + "---\n")
		if err != nil {
			t.Fatal(err)
		}
		return testing.AllocsPerRun(1, func() { doc.Text("name") })
	}
	few := allocations(50)
	many := allocations(400)
	if many > 10*few {
		t.Errorf("eight times the lines took %.0f allocations in place of %.0f", many, few)
	}
}
