package index

// What a record is found by. SQLite's full-text search indexes every three characters in a row, which finds any part of a text.
// A fact such as a status is written as three characters too, so that one search serves every filter and any mix of them.

import (
	"encoding/json"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// maxText is the most of a record that is indexed. A longer one is read by every search.
	maxText = 256 << 10
	// countBits is the part of a key that tells records of one second apart.
	countBits  = 20
	lastSecond = 1<<(62-countBits) - 1
)

// keyAt is the first key of the second that a time is in.
func keyAt(t time.Time) int64 { return min(max(t.Unix(), -lastSecond), lastSecond) << countBits }

func timeOf(key int64) time.Time { return time.Unix(key>>countBits, 0) }

// fact returns three characters of Unicode's private plane. Two facts that get the same only cost a needless read.
func fact(kind, value string) string {
	hash := fnv.New64a()
	hash.Write([]byte(kind + "\x00" + value))
	sum := hash.Sum64()
	const plane, mask = 0xF0000, 0x7FFF
	return string([]rune{plane + rune(sum&mask), plane + rune(sum>>20&mask), plane + rune(sum>>40&mask)})
}

// A record that is unfinished can change with no write to its file, when it is recovered or, if it is the Node APX's, grows old.
func unfinished() string { return fact("unfinished", "") }

func tooLong() string { return fact("too long", "") }

func ofTask() string { return fact("task", "") }

// termsOf takes a whole record if withText is set.
func termsOf(r session.Record, folder session.Folder, isUnfinished, withText bool) string {
	facts := map[string]bool{}
	add := func(kind, value string) { facts[fact(kind, value)] = true }
	add("project", folder.Project())
	add("agent", folder.Agent())
	add("runtime", r.Runtime)
	add("runtime", r.Plugin)
	add("status", string(r.Status))
	if withText {
		add("id", idStart(session.Fold(r.ID)))
	}
	add("outcome", string(r.OwnOutcome()))
	if r.CheckedTree != "" {
		add("outcome", string(session.Unchecked))
	}
	if r.MayBeOfTask() {
		facts[ofTask()] = true
	}
	for key, value := range r.Labels {
		add("label", key)
		add("label", key+"="+value)
	}
	for _, path := range r.Files {
		for part := range strings.SplitSeq(path, "/") {
			add("file", part)
		}
	}
	if isUnfinished {
		facts[unfinished()] = true
	}
	text := ""
	if withText {
		text = strings.Join(r.Searched(), "\n")
	}
	if len(text) > maxText {
		facts[tooLong()] = true
		text = ""
	}
	return strings.Join(slices.Sorted(maps.Keys(facts)), "") + searchable(session.Fold(text))
}

func idStart(id string) string { return id[:min(len(id), session.ShortestID)] }

func searchable(text string) string { return strings.ReplaceAll(text, "\x00", " ") }

// expressionOf returns the search that finds at least what a query may select, apart from its period. It is empty for every record.
func expressionOf(q session.Query) string {
	var all []string
	oneOf := func(terms ...string) {
		for i, term := range terms {
			terms[i] = `"` + strings.ReplaceAll(term, `"`, `""`) + `"`
		}
		all = append(all, "("+strings.Join(terms, " OR ")+")")
	}
	for _, pair := range [][2]string{{"project", q.Project}, {"agent", q.Agent}, {"runtime", q.Runtime}} {
		if pair[1] != "" {
			oneOf(fact(pair[0], pair[1]))
		}
	}
	for _, label := range q.Labels {
		oneOf(fact("label", label))
	}
	if q.Status != "" {
		oneOf(fact("status", string(q.Status)), unfinished())
	}
	if len(q.Outcomes) > 0 {
		terms := []string{unfinished()}
		for _, outcome := range q.Outcomes {
			terms = append(terms, fact("outcome", string(outcome)))
		}
		if q.OrTasks {
			terms = append(terms, ofTask())
		}
		oneOf(terms...)
	}
	for part := range strings.FieldsFuncSeq(q.File, func(r rune) bool { return r == '/' }) {
		oneOf(fact("file", part), unfinished())
	}
	if utf8.RuneCountInString(q.Text) >= 3 {
		oneOf(searchable(q.Text), fact("id", idStart(q.Text)), tooLong(), unfinished())
	}
	return strings.Join(all, " AND ")
}

// kind is what usage is filtered and grouped by, apart from the folder and the day.
type kind struct {
	Agent          string            `json:"a,omitempty"`
	Runtime        string            `json:"r,omitempty"`
	Plugin         string            `json:"p,omitempty"`
	Status         session.Status    `json:"s,omitempty"`
	Model          string            `json:"m,omitempty"`
	Labels         map[string]string `json:"l,omitempty"`
	IsLaterAttempt bool              `json:"t,omitempty"`
	IsCopy         bool              `json:"c,omitempty"`
}

func kindOf(r session.Record) string {
	text, _ := json.Marshal(kind{r.Agent, r.Runtime, r.Plugin, r.Status, r.Model, r.Labels, r.IsLaterAttempt(), r.CopyOf != ""}) // plain data
	return string(text)
}
