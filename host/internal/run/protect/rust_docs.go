package protect

// The tests in Rust's doc comments.

import (
	"regexp"
	"strings"
	"sync"
)

// docBlock matches a fenced block in doc comments, and its group is what follows the opening fence.
var docBlock = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?m)^[ \t]*//[/!][ \t]*```+(.*)\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!][ \t]*```+")
})

// isRun matches what follows the opening fence of a block that rustdoc tests.
var isRun = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(rust|should_panic|no_run|compile_fail|edition\d+|E\d+|[,\s])*$`)
})

var blockComment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?ms)^[ \t]*/\*[*!].*?\*/`) })

// asLineComments rewrites the doc comments that stand between /** and */.
func asLineComments(source string) string {
	if !strings.Contains(source, "/**") && !strings.Contains(source, "/*!") {
		return source
	}
	return blockComment().ReplaceAllStringFunc(source, func(comment string) string {
		var lines strings.Builder
		for line := range strings.Lines(strings.TrimSpace(comment)[len("/**"):]) {
			lines.WriteString("///" + strings.TrimPrefix(strings.TrimLeft(line, " \t"), "* "))
		}
		return lines.String()
	})
}

// docTestsIn returns each as the lines of an item's doc comment.
func docTestsIn(source string) (tests []string) {
	for _, match := range docBlock().FindAllStringSubmatch(asLineComments(source), -1) {
		if !isRun().MatchString(match[1]) {
			continue
		}
		var test strings.Builder
		for line := range strings.Lines(match[0]) {
			test.WriteString("///" + strings.TrimSpace(line)[len("///"):] + "\n")
		}
		tests = append(tests, test.String())
	}
	return tests
}
