package check

// Reading a check's output for what has failed.

import (
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/wire"
)

const (
	// excerptSize is about the most that an excerpt has of the failures, and again of the end.
	excerptSize = 8 << 10
	longestLine = 500
	// linesBefore and linesAfter are what an excerpt has around a line that tells of a failure.
	linesBefore, linesAfter = 3, 20
)

// The signs are those of the usual test runners and compilers.
var (
	passSigns    = []string{"ok ", "✓", "✔", "PASS", "--- PASS", "=== ", "# Subtest"}
	failureSigns = []string{
		"FAIL", "not ok ", "✖", "✗", "✕", "●", "panic", "Traceback (", "AssertionError", "assertion failed", "Failure:", "error: ", "error[", "error TS", "[ERROR]", "ERROR:",
	}
	faintSigns   = []string{"fail", "error", "exception", "expected", "fatal"}
	clashSigns   = []string{"eaddrinuse", "already in use", "address in use", "already allocated", "bindexception", "is already used"}
	networkSigns = []string{"localhost", "127.0.0.1", "[::1]", "econn", "connection re", "socket", "listen ", "bind:", " port ", "timed out", "timeout"}
)

// output is a log whose secrets have been blanked.
type output string

// readOutput is empty for a log that cannot be read.
func readOutput(log string) output {
	text, _ := files.Read(log)
	return output(text)
}

func hasAny(text string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}

func isPass(line string) bool {
	line = strings.TrimSpace(line)
	return slices.ContainsFunc(passSigns, func(sign string) bool { return strings.HasPrefix(line, sign) }) && !strings.Contains(line, "FAIL") ||
		strings.HasSuffix(line, "... ok") || strings.Contains(line, " PASSED")
}

// troubles is the output in lower case, without the lines of the tests that passed.
func (o output) troubles() string {
	return strings.ToLower(strings.Join(slices.DeleteFunc(strings.Split(string(o), "\n"), isPass), "\n"))
}

func (o output) hasClash() bool { return hasAny(o.troubles(), clashSigns) }

// blamesTheCode tells that a test or a build has failed, and that nothing points to the network.
func (o output) blamesTheCode() bool {
	return hasAny(string(o), failureSigns) && !hasAny(o.troubles(), networkSigns)
}

// Excerpt returns the end of a log, after the first places before that which tell of a failure. isWhole tells that it lacks nothing.
func Excerpt(log string) (excerpt string, isWhole bool) { return ExcerptOf(string(readOutput(log))) }

// ExcerptOf is Excerpt for a log that has been read.
func ExcerptOf(text string) (excerpt string, isWhole bool) {
	if len(text) <= 2*excerptSize {
		return plain.Text(wire.Text(text)), true
	}
	cut := len(text) - excerptSize
	cut += strings.IndexByte(text[cut:cut+longestLine], '\n') + 1
	lines := strings.Split(text[:cut], "\n")
	found := around(lines, func(line string) bool { return hasAny(line, failureSigns) })
	if found == "" {
		found = around(lines, func(line string) bool { return hasAny(strings.ToLower(line), faintSigns) })
	}
	return plain.Text(wire.Text(found + "[…]\n" + text[cut:])), false
}

// around returns the lines that match, with those near them, as far as there is room.
func around(lines []string, matches func(string) bool) string {
	var text strings.Builder
	shown := 0
	for i := 0; i < len(lines) && text.Len() < excerptSize; i++ {
		if !matches(lines[i]) || isPass(plain.Text(lines[i])) {
			continue
		}
		if i-linesBefore > shown {
			text.WriteString("[…]\n")
			shown = i - linesBefore
		}
		for ; shown <= i+linesAfter && shown < len(lines) && (shown <= i || text.Len() < excerptSize); shown++ {
			text.WriteString(wire.Clip(lines[shown], longestLine) + "\n")
		}
	}
	return text.String()
}
