package session

import (
	"time"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Answer is how a question has ended.
type Answer string

// The answers. A question is withdrawn when the CLI no longer waits for it, or the run ends.
const (
	Allow     Answer = "allow"
	Deny      Answer = "deny"
	Withdrawn Answer = "withdrawn"
)

// ByApx starts Question.By where no person has answered. The reason follows.
const ByApx = "apx, because "

// Question is an action that the permission level would deny, put to a person.
type Question struct {
	ID   string `yaml:"id" json:"id"`
	Tool string `yaml:"tool" json:"tool"`
	// Text is the command or path.
	Text  string    `yaml:"text" json:"text"`
	Asked time.Time `yaml:"asked" json:"asked"`
	// The rest is empty while it is open. By says who has answered.
	Answer   Answer     `yaml:"answer" json:"answer"`
	By       string     `yaml:"by" json:"by"`
	Answered *time.Time `yaml:"answered" json:"answered"`
}

// IsOpen tells whether it still waits for an answer.
func (q Question) IsOpen() bool { return q.Answer == "" }

// Standing says how it has ended, and by whom.
func (q Question) Standing() string {
	switch q.Answer {
	case Allow:
		return "allowed by " + q.By
	case Deny:
		return "denied by " + q.By
	case Withdrawn:
		return "withdrawn"
	}
	return "open"
}

// SetQuestions keeps as much of them as a header has room for.
func (r *Record) SetQuestions(questions []Question) {
	const most, longest = 200, 500
	r.Questions = []Question{}
	for _, q := range questions[:min(len(questions), most)] {
		q.Text = plain.Line(q.Text, longest)
		r.Questions = append(r.Questions, q)
	}
}
