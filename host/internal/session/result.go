package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/wire"
)

const resultMarker, blockedMarker = "APC_RESULT", "APC_BLOCKED"

// MaxResult is the longest result that a record keeps, in bytes.
const MaxResult = 64 << 10

// ResultOf returns the value on the last line of a reply that starts with APC_RESULT:.
// Colour, indentation, and bold or backticks around the marker or the whole line do not count.
func ResultOf(reply string) (result string) {
	for line := range strings.Lines(reply) {
		if value, ok := valueOn(line, resultMarker); ok {
			result = value
		}
	}
	return result
}

// BlockedOf returns the reason of a reply that ends with APC_BLOCKED:, with any lines after it, or "".
// A model that goes on to other things and then to its result has only mentioned the marker.
func BlockedOf(reply string) string {
	if !strings.Contains(reply, blockedMarker) {
		return ""
	}
	var reason []string
	for line := range strings.Lines(reply) {
		value, isBlocked := valueOn(line, blockedMarker)
		_, isResult := valueOn(line, resultMarker)
		switch {
		case isBlocked:
			reason = []string{value}
		case isResult && len(reason) > 1 && reason[0] != "":
			reason = nil
		case !isResult && reason != nil && strings.Trim(line, " \t\r\n`") != "":
			reason = append(reason, strings.TrimSpace(line))
		}
	}
	text := plain.Line(strings.Join(reason, " "), 1000)
	if reason == nil || slices.Contains([]string{"no", "none", "n/a", "nothing", "false"}, strings.ToLower(strings.TrimSuffix(text, "."))) {
		return ""
	}
	return cmp.Or(text, "it gave no reason")
}

func valueOn(line, name string) (string, bool) {
	if !strings.Contains(line, name) {
		return "", false
	}
	line = strings.TrimSpace(plain.Text(line))
	bare := strings.TrimLeft(line, "*_`")
	marks := []byte(line[:len(line)-len(bare)])
	slices.Reverse(marks)
	closing := string(marks)
	for _, marker := range []string{name + closing + ":", name + ":" + closing} {
		if value, ok := strings.CutPrefix(bare, marker); ok {
			return strings.TrimSpace(value), true
		}
	}
	value, ok := strings.CutPrefix(bare, name+":")
	return strings.TrimSpace(strings.TrimSuffix(value, closing)), ok
}

// ErrLongResult refuses a result that is over MaxResult.
var ErrLongResult = fault.Usage.Errorf("the result is over the limit of 64 KiB; give a summary, and put the rest in a file")

// CleanResult gives a result as a record keeps it: plain text on one line.
func CleanResult(result string) string {
	line := strings.ReplaceAll(plain.Text(result), "\n", " ")
	return wire.Clip(strings.TrimSpace(line), MaxResult)
}
