package protect

// The tests that Rust keeps inside a source file. They are protected, and the rest of the file is the run's to change.

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rustToken matches the brackets and semicolons that delimit items, and the comments and literals in which those mean nothing.
// Its first group matches in an attribute that marks an item as a test's, and its second is the name of a module that opens.
var rustToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|r###".*?"###|r##".*?"##|r#".*?"#|\b[bc]?r"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|` +
		`#\[(cfg\((?:all\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)?|\bmod\s+(\w+)\s*\{|\};?|[{(\[\]);]`)
})

// inlineTest is an item that only tests compile, with its attributes.
type inlineTest struct {
	// module is the path of the modules around it, within its file.
	module, text string
}

// rustFile is a source file, with the places of its tests.
type rustFile struct {
	source string
	// tests has where each starts, and ends where each module has its closing brace.
	tests map[inlineTest]int
	ends  map[string]int
}

func readRust(source string) rustFile {
	file := rustFile{source: source, tests: map[inlineTest]int{}, ends: map[string]int{}}
	module, depth, start, isTest := ".", 0, -1, false // The depth is that of the brackets within one item of the module.
	for _, at := range rustToken().FindAllStringSubmatchIndex(source, -1) {
		token := source[at[0]:at[1]]
		if depth == 0 && start < 0 && (token[0] == '#' || strings.HasPrefix(token, "///")) {
			start = at[0]
		}
		switch {
		case depth == 0 && token[0] == 'm' && !isTest:
			module, start = path.Join(module, source[at[4]:at[5]]), -1
		case depth == 0 && token[0] == '}':
			file.ends[module] = at[0]
			module, isTest = path.Dir(module), false
		case strings.ContainsAny(token[:1], "#m{(["):
			isTest = isTest || depth == 0 && at[2] >= 0
			depth += strings.Count(token, "(") + strings.Count(token, "[") + strings.Count(token, "{")
		case strings.ContainsAny(token[:1], "})]"):
			depth--
		}
		if depth == 0 && (token[0] == '}' || token == ";") {
			if isTest {
				file.tests[inlineTest{module, source[start:at[1]]}] = start
			}
			start, isTest = -1, false
		}
	}
	return file
}

// testsNotIn returns those that another file lacks, in their order.
func (f rustFile) testsNotIn(other rustFile) []inlineTest {
	tests := slices.SortedFunc(maps.Keys(f.tests), func(a, b inlineTest) int { return f.tests[a] - f.tests[b] })
	return slices.DeleteFunc(tests, func(test inlineTest) bool {
		_, found := other.tests[test]
		return found
	})
}

// statements returns the text of the file's tests, split at braces and semicolons. It lacks comments and all that rustfmt may move.
// An attribute stays with its item, so that a new #[ignore] changes a statement.
func (f rustFile) statements() (statements []string) {
	layout := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", ",", "")
	for _, test := range f.testsNotIn(rustFile{}) {
		var statement strings.Builder
		done := 0
		for _, at := range rustToken().FindAllStringIndex(test.text, -1) {
			statement.WriteString(layout.Replace(test.text[done:at[0]]))
			done = at[1]
			if token := test.text[at[0]:done]; token[0] != '/' && !strings.ContainsAny(token[:1], "{};") {
				statement.WriteString(strings.ReplaceAll(token, "\r", ""))
			}
			if test.text[at[0]] != '/' && strings.ContainsAny(test.text[done-1:done], "{};") && statement.Len() > 0 {
				statements = append(statements, statement.String())
				statement.Reset()
			}
		}
	}
	return statements
}

// withTestsOf returns the source with an older version's tests in the place of its own. It keeps the layout, which a check may look at.
func (f rustFile) withTestsOf(old rustFile) string {
	type splice struct {
		from, to int
		text     string
	}
	var splices []splice
	lost := map[string][]string{}
	for _, test := range old.testsNotIn(f) {
		lost[test.module] = append(lost[test.module], test.text)
	}
	// Old tests take the last places in their module, since a macro must come before its use.
	for _, test := range slices.Backward(f.testsNotIn(old)) {
		s := splice{from: f.tests[test], to: f.tests[test] + len(test.text)}
		if texts := lost[test.module]; len(texts) > 0 {
			s.text, lost[test.module] = texts[len(texts)-1], texts[:len(texts)-1]
		} else {
			s.from = len(strings.TrimRight(f.source[:s.from], " \t\r\n"))
		}
		splices = append(splices, s)
	}
	for _, module := range slices.Sorted(maps.Keys(lost)) {
		end := cmp.Or(f.ends[module], len(f.source))
		for _, text := range lost[module] {
			splices = append(splices, splice{end, end, "\n" + text + "\n"})
		}
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return a.from - b.from })
	var text strings.Builder
	done := 0
	for _, s := range splices {
		text.WriteString(f.source[done:s.from] + s.text)
		done = s.to
	}
	return text.String() + f.source[done:]
}
