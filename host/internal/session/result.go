package session

import (
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/wire"
)

const resultMarker = "APC_RESULT"

// MaxResult is the longest result that a record keeps, in bytes.
const MaxResult = 64 << 10

// ResultOf returns the value on the last line of a reply that starts with APC_RESULT:.
// Colour, indentation, and bold or backticks around the marker or the whole line do not count.
func ResultOf(reply string) (result string) {
	for line := range strings.Lines(reply) {
		if strings.Contains(line, resultMarker) {
			if value, ok := resultOn(strings.TrimSpace(plain.Text(line))); ok {
				result = value
			}
		}
	}
	return result
}

func resultOn(line string) (string, bool) {
	bare := strings.TrimLeft(line, "*_`")
	marks := []byte(line[:len(line)-len(bare)])
	slices.Reverse(marks)
	closing := string(marks)
	for _, marker := range []string{resultMarker + closing + ":", resultMarker + ":" + closing} {
		if value, ok := strings.CutPrefix(bare, marker); ok {
			return strings.TrimSpace(value), true
		}
	}
	value, ok := strings.CutPrefix(bare, resultMarker+":")
	return strings.TrimSpace(strings.TrimSuffix(value, closing)), ok
}

// ErrLongResult refuses a result that is over MaxResult.
var ErrLongResult = fault.Usage.Errorf("the result is over the limit of 64 KiB; give a summary, and put the rest in a file")

// CleanResult gives a result as a record keeps it: plain text on one line.
func CleanResult(result string) string {
	line := strings.ReplaceAll(plain.Text(result), "\n", " ")
	return wire.Clip(strings.TrimSpace(line), MaxResult)
}
