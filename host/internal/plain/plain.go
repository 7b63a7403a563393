// Package plain turns untrusted text into text that can only be read.
package plain

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/apx-runtimes/apx/internal/wire"
)

var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])`)
})

// Text drops escape sequences, and control characters other than newline and tab.
func Text(s string) string {
	if strings.Contains(s, "\x1b") {
		s = escapeSequence().ReplaceAllLiteralString(s, "")
	}
	return strings.Map(func(r rune) rune {
		reordering := r >= '\u202A' && r <= '\u202E' || r >= '\u2066' && r <= '\u2069'
		if reordering || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

// Line is Text on one line, cut after limit bytes.
func Line(s string, limit int) string {
	s = wire.Clip(s, 8*limit) // enough to leave a full line after escapes and padding have gone
	return wire.Clip(strings.Join(strings.Fields(Text(s)), " "), limit)
}

// Visible is for text that a person must see all of. What Text would drop, and whatever else has no shape, is spelled out as in Go.
func Visible(s string) string {
	var visible strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			visible.WriteRune(r)
		} else {
			visible.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return visible.String()
}

// Quote gives words as a POSIX shell would need them typed.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsFunc(word, special) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func special(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+=./:,@%", r)
}
