package schema

// Choosing the answer among the JSON in a reply. A wrong value is worse than none, so any doubt asks for a repair.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errSeveral = errors.New("it has several JSON values that fit, and must have one")

var (
	keyPattern    = pattern(`[^\s"'{}[\],:=]+`)
	scalarPattern = pattern(`"(?:[^"\\\n]|\\.)*"|-?\w+(?:\.\w+)*`)
	// announcement matches the end of words that give a result, and not an example.
	announcement = pattern("(:|\\bis|\\bare)[\\s`*]*$")
)

// Answer returns the one JSON value in a reply that fits, or says what is wrong with the reply. It never picks one of several.
// If any value of the wanted kind stands apart, those within sentences are only quotations.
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
	var apart, others []candidate
	for found := range candidatesIn(text) {
		if found.isApart && found.kind&s.wanted != 0 {
			apart = append(apart, found)
		} else {
			others = append(others, found)
		}
	}
	if len(apart) == 0 {
		return s.answerInline(others)
	}
	answer := apart[len(apart)-1]
	compacted := compact(answer.text)
	for _, found := range apart {
		if err := s.validate(found.text); err != nil {
			return "", err
		}
	}
	if slices.ContainsFunc(apart, func(c candidate) bool { return compact(c.text) != compacted }) || s.isContradicted(text, answer, others) {
		return "", errSeveral
	}
	return answer.text, nil
}

// isContradicted tells that the prose gives another answer than a bare scalar or list, which may be only a command's output.
func (s Schema) isContradicted(text string, answer candidate, others []candidate) bool {
	tried := map[string]bool{compact(answer.text): true}
	isRival := func(value string) bool {
		value = compact(value)
		isNew := !tried[value]
		tried[value] = true
		return isNew && s.validate(value) == nil
	}
	switch answer.kind {
	case objectKind:
		return false
	case listKind:
		return slices.ContainsFunc(others, func(c candidate) bool {
			isAnnounced := c.text == "[]" || announcement().MatchString(text[max(0, c.start-lookAhead):c.start])
			return c.kind == listKind && c.start > answer.start && isAnnounced && isRival(c.text)
		})
	}
	prose := withoutLeadIn(text[:answer.start]) + "\n" + text[answer.end():]
	return slices.ContainsFunc(scalarPattern().FindAllString(prose, -1), func(word string) bool {
		return kindOf(word[0]) == answer.kind && json.Valid([]byte(word)) && isRival(word)
	})
}

// withoutLeadIn drops a last sentence that ends with a colon, such as "Of 3 files:", and any fence after it.
func withoutLeadIn(before string) string {
	before = strings.TrimSpace(before)
	if last := strings.LastIndex(before, "\n") + 1; fenceLine().MatchString(before[last:]) {
		before = strings.TrimSpace(before[:last])
	}
	if !strings.HasSuffix(before, ":") {
		return before
	}
	return before[:max(0, strings.LastIndex(before, "\n"), strings.LastIndex(before, ". "))]
}

// answerInline is for a reply in which nothing of the wanted kind stands apart.
func (s Schema) answerInline(candidates []candidate) (string, error) {
	var answer string
	var misfits []candidate
	for _, found := range candidates {
		switch {
		case found.kind&s.wanted == 0 || s.validate(found.text) != nil:
			misfits = append(misfits, found)
		case answer == "":
			answer = compact(found.text)
		case answer != compact(found.text):
			return "", errSeveral
		}
	}
	if answer == "" {
		return "", s.whyNone(misfits)
	}
	var keys map[string]json.RawMessage
	_ = json.Unmarshal([]byte(answer), &keys) // A list has none.
	for _, misfit := range misfits {
		if s.isTry(misfit, kindOf(answer[0]), keys) {
			return "", s.whyNone([]candidate{misfit})
		}
	}
	return candidates[slices.IndexFunc(candidates, func(c candidate) bool { return compact(c.text) == answer })].text, nil
}

// isTry tells that a misfit may be the real answer, beside a value of this kind and with these keys that fits.
func (s Schema) isTry(misfit candidate, kind kinds, keys map[string]json.RawMessage) bool {
	switch {
	case misfit.kind&s.wanted == 0: // The answer may have been wrapped in it.
		return misfit.isApart && misfit.kind&containerKinds != 0 && strings.ContainsAny(misfit.text[1:], "{[")
	case len(compact(misfit.text)) == len("{}"):
		return false
	case misfit.kind == listKind: // Bare numbers are a range or a citation, unless numbers are wanted.
		return s.wantedItems&numberKind != 0 || strings.Trim(misfit.text, "[]0123456789.,- ") != ""
	case kind == objectKind && len(keys) > 0:
		return slices.ContainsFunc(keyPattern().FindAllString(misfit.text, -1), func(word string) bool { return keys[word] != nil })
	}
	return true
}

// whyNone says what is wrong with the longest of the misfits.
func (s Schema) whyNone(misfits []candidate) error {
	if len(misfits) > 0 {
		longest := slices.MaxFunc(misfits, func(a, b candidate) int { return len(a.text) - len(b.text) })
		if err := s.validate(longest.text); err != nil {
			return err
		}
	}
	return errors.New("it is not one JSON value, and holds none of the wanted kind")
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
