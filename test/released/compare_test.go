//go:build released

package released

import (
	"encoding/json"
	"fmt"
	"strings"
)

type object = map[string]any

func (u *user) decode(text string) object {
	u.Helper()
	var decoded object
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		u.Fatalf("%v in:\n%s", err, text)
	}
	return decoded
}

// decodeAll reads one JSON value, or one on each line.
func (u *user) decodeAll(text string) []any {
	u.Helper()
	var values []any
	decoder := json.NewDecoder(strings.NewReader(text))
	for decoder.More() {
		var value any
		u.check(decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

// text returns a key's value, which must be text that is not empty.
func (u *user) text(from object, key string) string {
	u.Helper()
	text, _ := from[key].(string)
	if text == "" {
		u.Fatalf("%q is empty in %v", key, from)
	}
	return text
}

// wantKeys checks that got has every key and value of want. It may have more keys, because JSON only gains.
func (u *user) wantKeys(got, want object) {
	u.Helper()
	if lost := losses("", want, got); len(lost) > 0 {
		u.Errorf("%s\nin %v", strings.Join(lost, "\n"), got)
	}
}

func (u *user) wantText(text string, phrases ...string) {
	u.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			u.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// upgradeKeeping upgrades, and checks that each command still prints, with --json, all that it printed before.
func (u *user) upgradeKeeping(commands ...string) {
	u.Helper()
	output := func(command string) string { return u.apx(strings.Fields(command + " --json")...) }
	before := map[string][]any{}
	for _, command := range commands {
		printed := output(command)
		if strings.HasPrefix(command, "usage") { // This is the changelog's upgrade step.
			printed = strings.ReplaceAll(printed, `"runs":`, `"attempts":`)
		}
		before[command] = u.decodeAll(printed)
		if len(before[command]) == 0 {
			u.Fatalf("apx %s printed nothing to compare", command)
		}
	}
	u.upgrade()
	for _, command := range commands {
		for _, loss := range losses("", before[command], u.decodeAll(output(command))) {
			u.Errorf("apx %s: %s", command, loss)
		}
	}
}

// losses lists what want has and got lacks, each with its place in the JSON.
func losses(place string, want, got any) []string {
	var lost []string
	switch want := want.(type) {
	case object:
		gotObject, isObject := got.(object)
		if !isObject {
			return []string{fmt.Sprintf("%s is %#v, want an object", place, got)}
		}
		for key, value := range want {
			gotValue, present := gotObject[key]
			if !present {
				lost = append(lost, place+"."+key+" is missing")
				continue
			}
			lost = append(lost, losses(place+"."+key, value, gotValue)...)
		}
	case []any:
		gotList, isList := got.([]any)
		if !isList || len(gotList) != len(want) {
			return []string{fmt.Sprintf("%s is %#v, want a list of %d", place, got, len(want))}
		}
		for i := range want {
			lost = append(lost, losses(fmt.Sprintf("%s[%d]", place, i), want[i], gotList[i])...)
		}
	case int:
		return losses(place, float64(want), got)
	default:
		if got != want {
			return []string{fmt.Sprintf("%s is %#v, want %#v", place, got, want)}
		}
	}
	return lost
}
