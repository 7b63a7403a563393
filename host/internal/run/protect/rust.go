package protect

// The tests that Rust keeps inside a source file. They are protected, and the rest of the file is the run's to change.

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rustToken matches the brackets and semicolons that delimit items, and the comments and literals in which those mean nothing.
// Its first group matches in an attribute that marks an item as a test's, and its second is the name of a module that opens.
// Its third is the name of a module that has a file of its own.
var rustToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|r###".*?"###|r##".*?"##|r#".*?"#|\b[bc]?r"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|` +
		`#\[(cfg\((?:all\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)?|\bmod\s+(\w+)\s*\{|` +
		`\b(?:pub(?:\([\w :]*\))?\s+)?mod\s+(\w+)\s*;|\};?|[{(\[\]);]`)
})

// macroDefinition matches one as rustfmt lays it out, or one on a single line. Its group is the macro's name.
var macroDefinition = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^macro_rules! *(\w+) *\{(?:.*\} *\r?$|(?s:.*?)^\})`)
})

// macrosThatMakeTests returns their names, each with its "!".
func macrosThatMakeTests(source string) (names []string) {
	if !strings.Contains(source, "macro_rules!") {
		return nil
	}
	for _, match := range macroDefinition().FindAllStringSubmatch(source, -1) {
		if strings.Contains(match[0], "test]") {
			names = append(names, match[1]+"!")
		}
	}
	return names
}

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
	// declarations are those of modules in other files, by the module's name. The tests in such a file go with its declaration.
	declarations map[string]inlineTest
	docTests     []string
}

func readRust(source string) rustFile {
	file := rustFile{source: source, tests: map[inlineTest]int{}, ends: map[string]int{}, declarations: map[string]inlineTest{}, docTests: docTestsIn(source)}
	module, depth, start, isTest := ".", 0, -1, false // The depth is that of the brackets within one item of the module.
	previous, testMacros := 0, macrosThatMakeTests(source)
	for _, at := range rustToken().FindAllStringSubmatchIndex(source, -1) {
		token, isDeclaration := source[at[0]:at[1]], at[6] >= 0
		if depth == 0 && start < 0 && (token[0] == '#' || strings.HasPrefix(token, "///") || isDeclaration) {
			start = at[0]
		} else if depth == 0 && start < 0 && strings.HasSuffix(strings.TrimSpace(source[previous:at[0]]), "!") && token != "[" {
			start = previous + strings.LastIndex(source[previous:at[0]], "\n") + 1 // A macro's call starts with its name.
			isTest = slices.Contains(testMacros, strings.TrimSpace(source[start:at[0]]))
		}
		previous = at[1]
		switch {
		case isDeclaration:
			if depth == 0 && !isTest {
				file.declarations[source[at[6]:at[7]]] = inlineTest{module, source[start:at[1]]}
			}
		case depth == 0 && token[0] == 'm' && !isTest:
			module, start = path.Join(module, source[at[4]:at[5]]), -1
		case depth == 0 && token[0] == '}':
			file.ends[module] = at[0]
			module, isTest = path.Dir(module), false
		case strings.ContainsAny(token[:1], "#m{(["):
			// A test may stand in a macro's call, but a helper for tests does not make one of the item around it.
			isTest = isTest || at[2] >= 0 && start >= 0 && (depth == 0 || !strings.Contains(token, "cfg"))
			depth += strings.Count(token, "(") + strings.Count(token, "[") + strings.Count(token, "{")
		case strings.ContainsAny(token[:1], "})]"):
			depth--
		}
		if depth == 0 && (token[0] == '}' || token == ";" || isDeclaration) {
			if isTest {
				file.tests[inlineTest{module, source[start:at[1]]}] = start
			}
			start, isTest = -1, false
		}
	}
	return file
}

// moduleNames returns those of the modules that the file declares or holds.
func (f rustFile) moduleNames() []string {
	names := slices.Collect(maps.Keys(f.declarations))
	for module := range f.ends {
		names = append(names, path.Base(module))
	}
	return names
}

// moduleOf returns the name of the module that a file is.
func moduleOf(file string) string {
	return path.Base(strings.TrimSuffix(strings.TrimSuffix(file, "/mod.rs"), ".rs"))
}

// addTestsLostIn counts as tests of its own the doc tests that a newer version lacks, and the declarations of modules whose files are still there.
// A declaration that has gained a condition counts in both versions, so that the old one takes its place.
func (f rustFile) addTestsLostIn(now rustFile, deletedModules []string) {
	kept := slices.Concat(now.moduleNames(), deletedModules)
	for name, declaration := range f.declarations {
		changed := now.declarations[name]
		isConditional := strings.Count(changed.text, "#[cfg(") > strings.Count(declaration.text, "#[cfg(")
		if isConditional {
			now.tests[changed] = strings.Index(now.source, changed.text)
		}
		if isConditional || !slices.Contains(kept, name) {
			f.tests[declaration] = strings.Index(f.source, declaration.text)
		}
	}
	for i, test := range f.docTests {
		if !slices.Contains(now.docTests, test) {
			f.tests[inlineTest{".", fmt.Sprintf("%s#[cfg(doctest)]\npub struct OldDocTest%d;", test, i)}] = len(f.source) + i
		}
	}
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
// An attribute stays with its item, so that a new #[ignore] changes a statement. A doc test is one statement.
func (f rustFile) statements() (statements []string) {
	statements = slices.Clone(f.docTests)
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
