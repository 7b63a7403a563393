package taskfile

// What the first words of an item or a heading say: whether it is done, and what its task is called.

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const maxDerivedName = 48

type box int

const (
	noBox box = iota
	openBox
	tickedBox
	// unclearBox is a mark such as [-], which means cancelled to some and begun to others.
	unclearBox
)

// cutBox takes the box off the start of a text.
func cutBox(text string) (box, string) {
	inside, rest, isClosed := strings.Cut(strings.TrimPrefix(text, "["), "]")
	mark := strings.Trim(inside, " \t\u00A0\uFE0F")
	isLink := strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, "[")
	isFootnote := strings.ContainsAny(mark, "0123456789")
	if !strings.HasPrefix(text, "[") || !isClosed || utf8.RuneCountInString(mark) > 1 || isLink && mark != "" || isFootnote {
		return noBox, text
	}
	rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
	switch {
	case mark == "":
		return openBox, rest
	case strings.Contains("xX✓✔✅", mark):
		return tickedBox, rest
	}
	return unclearBox, rest
}

// looksDone tells that a title is struck out, or has a tick that is no box.
func looksDone(title string) bool {
	const ticks = "✓✔✅☑☒"
	title = strings.TrimSuffix(title, "\uFE0F")
	return strings.HasPrefix(title, "~~") || strings.Trim(title, ticks) != title
}

// nameOf depends on the title alone, so that no change to the rest of the file renames a task.
// If words are left out, a hash of the title stands for them.
func nameOf(title string) string {
	title = norm.NFC.String(title)
	var name string
	isWhole := true
	for word := range strings.FieldsSeq(strings.ToLower(title)) {
		if mayBeSecret(word) {
			isWhole = false
			continue
		}
		parts := strings.FieldsFunc(word, func(r rune) bool {
			return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mc, unicode.Mn) || r == '\uFE0F'
		})
		longer := strings.Trim(name+"-"+strings.Join(parts, "-"), "-")
		if len(longer) > maxDerivedName {
			name, isWhole = cmp.Or(name, strings.ToValidUTF8(longer[:maxDerivedName], "")), false
			break
		}
		name = longer
	}
	if isWhole && name != "" {
		return name
	}
	sum := sha256.Sum256([]byte(title))
	return cmp.Or(name, "task") + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5]))
}

// mayBeSecret goes by a word's shape. Names are stored and shown as they are, and must not vary with the secrets that apx knows today.
func mayBeSecret(word string) bool {
	word = strings.TrimFunc(word, unicode.IsPunct)
	isASCII := utf8.RuneCountInString(word) == len(word)
	return isASCII && len(word) > 24 || len(word) >= 12 && strings.ContainsAny(word, "0123456789")
}
