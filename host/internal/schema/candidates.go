package schema

// Finding the JSON in a reply, around which models put prose and code out of habit.

import (
	"encoding/json"
	"errors"
	"iter"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// candidate is JSON in a reply, or what was meant to be.
type candidate struct {
	text string
	// start is its offset in the reply.
	start int
	// kind has every kind if that cannot be told.
	kind kinds
	// isApart tells that it is fenced or has lines of its own, and so is not quoted within a sentence.
	isApart bool
}

func (c candidate) end() int { return c.start + len(c.text) }

// fence is the kind of code block that a line is in.
type fence int

const (
	noFence fence = iota
	plainFence
	jsonFence
	// codeFence is labelled with another language.
	codeFence
)

// lookAhead is how far a pattern may look from a bracket.
const lookAhead = 200

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	// meantAsJSON matches the start of an object or a list that is no prose, even if it turns out to be broken.
	meantAsJSON = pattern(`^(\{\s*(["'“]|[\w$-]+\s*(:[^=]|=[^=]))|\[\s*[{["']|[{[]\s*/[/*])`)
	// quotedBracket matches such as "{", from its first quote.
	quotedBracket = pattern(`^("[][{}]+"|'[][{}]+')([^\w]|$)`)
	fenceLine     = pattern("^(?:```+|~~~+)[ \t]*([\\w+#.-]*)[^`{[]*$")
)

// scanner reads a reply once, from its start to its end.
type scanner struct {
	text  string
	at    int
	fence fence
	// lineStart is where the line begins, and hasWords tells that a word or a value has come since.
	lineStart int
	hasWords  bool
}

// candidatesIn yields the objects and lists of a text, and the other values that have a line to themselves.
// It never yields a part of a value, not even of one that is broken or cut short.
func candidatesIn(text string) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		s := scanner{text: text}
		for s.at < len(text) {
			if found := s.next(); found.text != "" && !yield(found) {
				return
			}
		}
	}
}

// next moves on by a byte or more, and returns any candidate that it has passed.
func (s *scanner) next() candidate {
	c := s.text[s.at]
	if s.at == s.lineStart && (c == ' ' || c == '\t' || c == '\r') {
		s.at++
		s.lineStart++
		return candidate{}
	}
	if s.at == s.lineStart && c != '\n' {
		line := s.restOfLine()
		switch {
		case s.passFence(line):
			return candidate{}
		case s.fence == jsonFence && strings.HasPrefix(line, "//"):
			s.at += len(line)
			return candidate{}
		case s.fence == jsonFence:
			return s.takeBlock()
		case kindOf(c)&containerKinds == 0 && json.Valid([]byte(line)):
			return s.take(len(line), kindOf(c), true)
		}
	}
	if c == '{' || c == '[' {
		return s.takeBrackets()
	}
	s.at++
	if s.hasWords = c != '\n' && (s.hasWords || isWordByte(c)); c == '\n' {
		s.lineStart = s.at
	}
	return candidate{}
}

func (s *scanner) restOfLine() string {
	line, _, _ := strings.Cut(s.text[s.at:], "\n")
	return strings.TrimRight(line, " \t\r")
}

func (s *scanner) take(length int, kind kinds, isApart bool) candidate {
	found := candidate{text: s.text[s.at : s.at+length], start: s.at, kind: kind, isApart: isApart}
	s.at += length
	s.hasWords = true
	return found
}

// passFence moves past a line that opens or closes a code block, if it is one.
func (s *scanner) passFence(line string) bool {
	match := fenceLine().FindStringSubmatch(line)
	switch {
	case match == nil:
		return false
	case strings.HasPrefix(strings.ToLower(match[1]), "json"):
		s.fence = jsonFence
	case match[1] != "":
		s.fence = codeFence
	case s.fence == noFence:
		s.fence = plainFence
	default:
		s.fence = noFence
	}
	s.at += len(line)
	return true
}

// takeBlock takes all that is in a block labelled as JSON, whatever it is.
func (s *scanner) takeBlock() candidate {
	rest := s.text[s.at:]
	length := 0
	for line := range strings.Lines(rest) {
		if fenceLine().MatchString(strings.TrimSpace(line)) {
			break
		}
		if last, isClosed := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), "```"); isClosed && last != "" {
			length += len(last)
			s.fence = noFence
			break
		}
		length += len(line)
	}
	block := strings.TrimRight(rest[:length], " \t\r\n")
	if block == "" {
		s.at++
		return candidate{}
	}
	kind := kindOf(block[0])
	if kind&containerKinds == 0 && !json.Valid([]byte(block)) {
		kind = allKinds
	}
	return s.take(len(block), kind, true)
}

// takeBrackets moves past what belongs to an opening bracket, which is a candidate unless it is prose, markup or code.
func (s *scanner) takeBrackets() candidate {
	before, rest := s.text[:s.at], s.text[s.at:]
	kind := kindOf(rest[0])
	length, isValid := validLength(rest)
	switch {
	case isValid && isMarkupOrCode(before, rest[:length], rest[length:]):
	case isValid:
		return s.take(length, kind, s.standsApart(length))
	case s.at > 0 && quotedBracket().MatchString(s.text[s.at-1:min(len(s.text), s.at+lookAhead)]):
		length = 1
	case meantAsJSON().MatchString(rest[:min(len(rest), lookAhead)]):
		length = brokenLength(rest, length, strings.HasSuffix(before, "`"))
		return s.take(length, kind, s.standsApart(length) || s.at == s.lineStart && s.fence != codeFence)
	case s.opensLines():
		length = brokenLength(rest, length, false)
		return s.take(length, kind, s.standsApart(length))
	}
	s.take(length, kind, false)
	return candidate{}
}

// opensLines tells that a bracket starts a line outside code, and either ends that line too or is closed at its end.
func (s *scanner) opensLines() bool {
	if s.at != s.lineStart || s.fence == codeFence {
		return false
	}
	line := s.restOfLine()
	return len(line) == 1 || strings.ContainsAny(line[len(line)-1:], "]},")
}

// standsApart tells whether the value of this length does. In code, not even a comma may share its lines.
func (s *scanner) standsApart(length int) bool {
	after := strings.TrimLeft(s.text[s.at+length:], " \t\r")
	switch {
	case s.fence == codeFence:
		return s.at == s.lineStart && (after == "" || after[0] == '\n')
	case s.fence == plainFence:
		return !s.hasWords
	case s.hasWords:
		return strings.Contains(s.text[s.at:s.at+length], "\n")
	}
	next := strings.IndexFunc(after, func(r rune) bool { return r >= utf8.RuneSelf || isWordByte(byte(r)) || strings.ContainsRune("\n{[", r) })
	return next < 0 || after[next] == '\n'
}

func isWordByte(c byte) bool {
	return c >= utf8.RuneSelf || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))
}

// validLength returns how much of a text is JSON, which is at least its first bracket, and whether that is a whole value.
func validLength(text string) (length int, isWhole bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(new(json.RawMessage))
	if err == nil {
		return int(decoder.InputOffset()), true
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return max(1, int(syntax.Offset)-1), false
	}
	return len(text), false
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
// One that has begun after a backtick also ends with the next, though not within the length that is valid.
func brokenLength(text string, valid int, isInBackticks bool) int {
	depth, isInString, hasBacktick := 0, false, false
	for at := 0; at < len(text); at++ {
		hasBacktick = hasBacktick || text[at] == '`'
		switch c := text[at]; {
		case strings.HasPrefix(text[at:], "\n```"), isInBackticks && hasBacktick && at >= valid && (c == '`' || c == '\n'):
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
