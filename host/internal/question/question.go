// Package question keeps what an attempt has asked a person, and the answers, as files in its folder.
//
// Only the supervisor asks. Any process may answer, and the file system decides which was first.
package question

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	questionSuffix = ".question"
	answerSuffix   = ".answer"
	toldSuffix     = ".told"
)

// ErrAnswered means that another answer came first.
var ErrAnswered = errors.New("it has been answered")

// Folder is one attempt's questions.
type Folder string

// In returns those of an attempt.
func In(dir session.RunDir) Folder { return Folder(dir.Questions()) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Make is needed before anything is asked.
func (f Folder) Make() error { return os.MkdirAll(string(f), files.PrivateDir) }

// asked is the file of a question.
type asked struct {
	session.Question
	// Number gives the order, which the clock may not.
	Number int `json:"number"`
	// PluginID is what the plugin calls it.
	PluginID string `json:"plugin_id"`
}

// reply is the file of an answer.
type reply struct {
	Answer session.Answer `json:"answer"`
	By     string         `json:"by"`
	Time   time.Time      `json:"time"`
}

// New returns an open question. Its id cannot be guessed, so no answer can be ready before it is asked.
func New(tool, text string) session.Question {
	id := make([]byte, 4)
	_, _ = rand.Read(id) // documented never to fail
	return session.Question{ID: hex.EncodeToString(id), Tool: tool, Text: text, Asked: session.Now()}
}

// IsID tells whether s has the form of a question's id.
func IsID(s string) bool { return len(s) == 8 && strings.Trim(s, "0123456789abcdef") == "" }

// Ask stores an attempt's nth question. One that has its answer already is never seen open.
func (f Folder) Ask(q session.Question, number int, pluginID string) error {
	if !q.IsOpen() {
		if err := f.Answer(q.ID, q.Answer, q.By); err != nil {
			return err
		}
	}
	return files.SwapJSON(f.path(q.ID+questionSuffix), asked{Question: q, Number: number, PluginID: pluginID})
}

// Answer gives ErrAnswered unless this is the first. The id must be that of a question.
func (f Folder) Answer(id string, answer session.Answer, by string) error {
	data, err := json.Marshal(reply{Answer: answer, By: by, Time: session.Now()})
	if err != nil {
		return err
	}
	// A link is made with its whole text or not at all, and never over another.
	err = os.Symlink(string(data), f.path(id+answerSuffix))
	if errors.Is(err, fs.ErrExist) {
		return ErrAnswered
	}
	return err
}

// Overrule replaces an answer that a pool's worker did not get in time by the one that counted there.
func (f Folder) Overrule(id string, answer session.Answer, by string) error {
	if err := files.Discard(f.path(id + answerSuffix)); err != nil {
		return err
	}
	return f.Answer(id, answer, by)
}

// WithAnswer returns the question as it stands now.
func (f Folder) WithAnswer(q session.Question) session.Question {
	text, err := os.Readlink(f.path(q.ID + answerSuffix))
	var given reply
	if err != nil || json.Unmarshal([]byte(text), &given) != nil {
		return q
	}
	q.Answer = given.Answer
	q.By = given.By
	q.Answered = &given.Time
	return q
}

// read passes over what cannot be read, which is then neither shown nor allowed.
func (f Folder) read(wanted func(isAnswered bool) bool) []asked {
	entries, _ := os.ReadDir(string(f))
	answered := map[string]bool{}
	for _, entry := range entries {
		if id, found := strings.CutSuffix(entry.Name(), answerSuffix); found {
			answered[id] = true
		}
	}
	var all []asked
	for _, entry := range entries {
		id, found := strings.CutSuffix(entry.Name(), questionSuffix)
		if !found || !wanted(answered[id]) {
			continue
		}
		var one asked
		if files.ReadJSON(f.path(entry.Name()), &one) == nil && one.ID == id {
			one.Question = f.WithAnswer(one.Question)
			all = append(all, one)
		}
	}
	slices.SortFunc(all, func(a, b asked) int { return a.Number - b.Number })
	return all
}

// All returns the questions in the order that they were asked.
func (f Folder) All() []session.Question {
	var questions []session.Question
	for _, one := range f.read(func(bool) bool { return true }) {
		questions = append(questions, one.Question)
	}
	return questions
}

// Open returns those that have no answer, and reads no other.
func (f Folder) Open() []session.Question {
	var questions []session.Question
	for _, one := range f.read(func(isAnswered bool) bool { return !isAnswered }) {
		if one.IsOpen() {
			questions = append(questions, one.Question)
		}
	}
	return questions
}

// Allowed returns the plugin's ids of those that were allowed.
func (f Folder) Allowed() []string {
	var ids []string
	for _, one := range f.read(func(isAnswered bool) bool { return isAnswered }) {
		if one.Answer == session.Allow {
			ids = append(ids, one.PluginID)
		}
	}
	return ids
}

// WithdrawOpen is for an attempt whose CLI has ended.
func (f Folder) WithdrawOpen() {
	for _, q := range f.Open() {
		_ = f.Answer(q.ID, session.Withdrawn, "") // at worst it stays open, and the service takes no answer for a run that is over
	}
}

// MarkTold notes that a chat has been sent a question, so that a new daemon does not send it again.
func (f Folder) MarkTold(id string) error { return files.Swap(f.path(id+toldSuffix), nil) }

// IsTold tells whether MarkTold has been called.
func (f Folder) IsTold(id string) bool { return files.IsThere(f.path(id + toldSuffix)) }
