package protect

// The tests that Rust keeps inside a source file. They are protected, and the rest of the file is the run's to change.

import (
	"context"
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
// Its group matches in an attribute that marks an item as a test's.
var rustToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|r###".*?"###|r##".*?"##|r#".*?"#|\b[bc]?r"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|` +
		`#\[(cfg\((?:all\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b)?|\};?|[{(\[\]);]`)
})

// inlineTests returns the outermost items of a Rust file that only tests compile, each with its attributes.
func inlineTests(source string) (tests []string) {
	if !strings.Contains(source, "test") {
		return nil
	}
	depth, start, isTest := 0, -1, false
	for _, at := range rustToken().FindAllStringSubmatchIndex(source, -1) {
		token := source[at[0]:at[1]]
		if depth == 0 && start < 0 && (token[0] == '#' || strings.HasPrefix(token, "///")) {
			start = at[0]
		}
		switch token[0] {
		case '#', '{', '(', '[':
			isTest = isTest || depth == 0 && at[2] >= 0
			depth += strings.Count(token, "(") + strings.Count(token, "[") + strings.Count(token, "{")
		case '}', ')', ']':
			depth--
		}
		if depth == 0 && (token[0] == '}' || token == ";") {
			if isTest {
				tests = append(tests, source[start:at[1]])
			}
			start, isTest = -1, false
		}
	}
	return tests
}

// without returns the tests that are not among the others.
func without(tests, others []string) []string {
	isOther := map[string]bool{}
	for _, test := range others {
		isOther[test] = true
	}
	return slices.DeleteFunc(slices.Clone(tests), func(test string) bool { return isOther[test] })
}

// withOldTests returns a file with the tests that it had before in the place of its own. It is empty if the file still has them all.
func withOldTests(source string, before, now []string) string {
	lost := without(before, now)
	if len(lost) == 0 {
		return ""
	}
	var text strings.Builder
	for _, test := range without(now, before) {
		code, rest, _ := strings.Cut(source, test)
		text.WriteString(code)
		source = rest
	}
	// The order of items does not matter, but for macros, which must come before their use.
	return text.String() + source + "\n" + strings.Join(lost, "\n") + "\n"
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
	ofDeleted := map[string][]string{}
	var remaining []string
	for _, d := range sources {
		before, now := inlineTests(texts[d.Old.Object]), inlineTests(texts[d.New.Object])
		remaining = append(remaining, now...)
		if !d.New.IsRegular() {
			ofDeleted[d.Path] = before
		} else if text := withOldTests(texts[d.New.Object], before, now); text != "" {
			if d.New.Object, err = repo.Answer(ctx, text, "hash-object", "-w", "--stdin"); err != nil {
				return nil, nil, err
			}
			restored[d.Path] = d.New
		}
	}
	for file, tests := range ofDeleted {
		if slices.ContainsFunc(tests, func(test string) bool { return !slices.Contains(remaining, test) }) {
			gone = append(gone, file)
		}
	}
	return restored, gone, nil
}
