package protect

// The tests that Rust keeps inside a source file. They are protected, and the rest of the file is the run's to change.

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/git"
)

// mayHoldTests is for a file that is not protected as a whole.
func (r Rules) mayHoldTests(file string) bool {
	return r.hasDefaults && strings.HasSuffix(file, ".rs") && !r.Covers(file)
}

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

// testsText returns the file's tests alone.
func (f rustFile) testsText() string {
	var text strings.Builder
	for _, test := range f.testsNotIn(rustFile{}) {
		text.WriteString(test.text + "\n")
	}
	return text.String()
}

// withTestsOf returns the source with an older version's tests in the place of its own. It is empty if it still has them all.
func (f rustFile) withTestsOf(old rustFile) string {
	// An old test goes to the end of its module, and so after any macro that it uses.
	inserted, removed := map[int]string{}, map[int]int{}
	for _, test := range old.testsNotIn(f) {
		inserted[cmp.Or(f.ends[test.module], len(f.source))] += "\n" + test.text + "\n"
	}
	if len(inserted) == 0 {
		return ""
	}
	for _, test := range f.testsNotIn(old) {
		removed[f.tests[test]] = len(test.text)
	}
	var text strings.Builder
	done := 0
	for _, at := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(inserted)), maps.Keys(removed)))) {
		text.WriteString(f.source[done:at] + inserted[at])
		done = at + removed[at]
	}
	return text.String() + f.source[done:]
}

// restoreInlineTests stores a version with the old tests of each source file whose tests have changed.
// It also lists the deleted files whose tests no other file has taken over, since those cannot be run at all.
func restoreInlineTests(ctx context.Context, repo git.Repo, sources []git.Difference) (restored map[string]git.Entry, gone []string, err error) {
	var objects []string
	for _, d := range sources {
		for _, entry := range []git.Entry{d.Old, d.New} {
			if entry.IsRegular() {
				objects = append(objects, entry.Object)
			}
		}
	}
	texts, err := repo.Blobs(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	restored = map[string]git.Entry{}
	deleted := map[string]rustFile{}
	remaining := rustFile{tests: map[inlineTest]int{}}
	for _, d := range sources {
		before, now := readRust(texts[d.Old.Object]), readRust(texts[d.New.Object])
		maps.Copy(remaining.tests, now.tests)
		if !d.New.IsRegular() {
			deleted[d.Path] = before
		} else if text := now.withTestsOf(before); text != "" {
			if d.New.Object, err = repo.Answer(ctx, text, "hash-object", "-w", "--stdin"); err != nil {
				return nil, nil, err
			}
			restored[d.Path] = d.New
		}
	}
	for name, file := range deleted {
		if len(file.testsNotIn(remaining)) > 0 {
			gone = append(gone, name)
		}
	}
	return restored, gone, nil
}
