package schema

// Finding the answer in a reply, around which models put prose and code out of habit.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Answer returns the one JSON value in a reply that fits, or says what is wrong with the reply. It never picks one of several.
func (s Schema) Answer(reply string) (string, error) {
	var kept strings.Builder
	for line := range strings.Lines(reply) {
		if !strings.HasPrefix(strings.TrimSpace(line), "APC_RESULT:") {
			kept.WriteString(line)
		}
	}
	text := strings.TrimSpace(kept.String())
	if json.Valid([]byte(text)) {
		return text, s.validate(text)
	}
	// An empty value within a line is as a rule code, and counts only if the reply has nothing else.
	var answer, longest, empty string
	var misfit error
	for found := range candidatesIn(text) {
		if found.isInline && len(compact(found.text)) == len("{}") {
			empty = found.text
			continue
		}
		switch err := s.validate(found.text); {
		case err != nil && len(found.text) > len(longest):
			longest, misfit = found.text, err
		case err != nil:
		case answer != "" && compact(answer) != compact(found.text):
			return "", errors.New("it has several JSON values that fit, and must have one")
		default:
			answer = found.text
		}
	}
	switch {
	case answer != "":
		return answer, nil
	case misfit != nil:
		return "", misfit
	case empty != "":
		return empty, s.validate(empty)
	}
	return "", errors.New("it is not one JSON value, and holds none")
}

func (s Schema) validate(text string) error {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return fmt.Errorf("it is not one JSON value (%w)", err)
	}
	return s.resolved.Validate(value)
}

func compact(text string) string {
	var compacted bytes.Buffer
	if json.Compact(&compacted, []byte(text)) != nil {
		return text
	}
	return compacted.String()
}

// candidate is JSON in a reply, or what was meant to be.
type candidate struct {
	text string
	// isInline tells that other words share its lines.
	isInline bool
}

// meantAsJSON matches the start of an object or a list that is no prose, even if it turns out to be broken.
var meantAsJSON = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\{\s*["']|\[\s*[{["']|[{[][ \t]*\r?\n\s*//)`) })

// candidatesIn yields the objects and lists of a text, and the other values that have a line to themselves.
// It never yields a part of a value, not even of one that is broken or cut short.
func candidatesIn(text string) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		isLineStart := true
		for at := 0; at < len(text); {
			length, isValue := 1, false
			switch c := text[at]; {
			case c == '{' || c == '[':
				length, isValue = bracketsAt(text, at)
			case isLineStart && !unicode.IsSpace(rune(c)):
				line, _, _ := strings.Cut(text[at:], "\n")
				if line = strings.TrimSpace(line); json.Valid([]byte(line)) {
					length, isValue = len(line), true
				}
			}
			if isValue {
				rest := strings.TrimLeft(text[at+length:], " \t\r")
				if !yield(candidate{text: text[at : at+length], isInline: !isLineStart || rest != "" && rest[0] != '\n'}) {
					return
				}
			}
			at += length
			last := text[at-1]
			isLineStart = last == '\n' || isLineStart && (last == ' ' || last == '\t')
		}
	}
}

// bracketsAt returns how much of the text belongs to the bracket at an offset, and whether that is a candidate.
func bracketsAt(text string, at int) (length int, isValue bool) {
	const lookAhead = 200
	decoder := json.NewDecoder(strings.NewReader(text[at:]))
	err := decoder.Decode(new(json.RawMessage))
	if err == nil {
		length = int(decoder.InputOffset())
		return length, !isMarkupOrCode(text[:at], text[at:at+length], text[at+length:])
	}
	if meantAsJSON().MatchString(text[at:min(len(text), at+lookAhead)]) {
		return brokenLength(text[at:]), true
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return max(1, int(syntax.Offset)-1), false
	}
	return len(text) - at, false
}

// isMarkupOrCode knows a box to tick, a link, an index such as a[0], and a type such as []byte or any{}.
func isMarkupOrCode(before, value, after string) bool {
	previous, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	isInWord := func(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
	if strings.Contains(value, `"`) {
		return false
	}
	return value == "[ ]" && strings.HasPrefix(after, " ") || next == '(' || isInWord(next) || isInWord(previous) || previous == ']' || previous == ')'
}

// brokenLength is where a value that is not valid ends: at its closing bracket, at a code fence, or with the text.
func brokenLength(text string) int {
	depth, isInString := 0, false
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case strings.HasPrefix(text[at:], "\n```"):
			return at
		case c == '\\':
			at++
		case c == '"' || c == '\n':
			isInString = c == '"' && !isInString
		case isInString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
	return len(text)
}
