package describe

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// SessionTrailer is the key by which a commit names the attempt that it is from.
	SessionTrailer = "Apx-Session"
	subjectLength  = 72
)

// Work is what a task was asked, and what its runtime said that it did. All but the user's own prompt is inert.
type Work struct {
	// Heading is one line.
	Heading, Asked string
	// Said is the first reply, which is about the task itself, and Speaker its runtime. SaidLast is the reply after a retry or a follow-up, if any.
	Speaker, Said, SaidLast string
	// Last is the attempt that decides its outcome.
	Last session.Record
}

// WorkOf takes all the turns of a task. known stands in for a prompt that has been deleted.
func WorkOf(task run.Chain, known string) Work {
	first, last := task.Record, task.Record
	if len(task.Earlier) > 0 {
		first, _ = session.Read(task.Earlier[0].Path) // Without it, little is known of the prompt.
	}
	w := Work{Asked: strings.TrimSpace(cmp.Or(first.Prompt, known)), Speaker: cmp.Or(first.Runtime, last.Runtime), Last: last}
	if last.Issue != "" {
		w.Asked = Inert(Start(w.Asked))
	}
	w.Heading, _, _ = strings.Cut(w.Asked, "\n")
	w.Heading = strings.TrimLeft(w.Heading, "# ")
	w.Said = Inert(Start(cmp.Or(Reply(first), Reply(last))))
	if last.ID != first.ID && Reply(first) != "" {
		w.SaidLast = Inert(Start(Reply(last)))
	}
	return w
}

// Reply is what an attempt has said.
func Reply(r session.Record) string { return strings.TrimSpace(cmp.Or(r.Output, r.Result)) }

// Quotes returns each text under a line that says whose it is.
func (w Work) Quotes() (quotes [][2]string) {
	for _, quote := range [][2]string{{"Asked:", w.Asked}, {w.Speaker + " said:", w.Said}, {"After its last turn:", w.SaidLast}} {
		if quote[1] != "" {
			quotes = append(quotes, [2]string{quote[0], Quoted(quote[1])})
		}
	}
	return quotes
}

// Message is that of the work's commit. task is its name with its batch's, if it has one, and check the command that it has passed.
func (w Work) Message(task, check string) string {
	subject := plain.Line(w.Heading, subjectLength)
	if strings.HasPrefix(subject, SessionTrailer+":") { // A rebase may move it into the middle of a message.
		subject = `"` + subject + `"`
	}
	if strings.HasSuffix(subject, w.Asked) {
		w.Asked = ""
	}
	parts := []string{subject}
	for _, quote := range w.Quotes() {
		parts = append(parts, quote[0]+"\n"+quote[1])
	}
	trailers := [][2]string{
		{"Apx-Task", task}, {SessionTrailer, w.Last.ID}, {"Apx-Runtime", Inert(strings.TrimSpace(w.Last.Runtime + " " + w.Last.Model))}, {"Apx-Check", cmp.Or(check, "none")},
	}
	if w.Last.Outcome == session.NeedsReview {
		trailers = append(trailers, [2]string{"Apx-Accepted", "edits to " + Inert(strings.Join(w.Last.ProtectedFiles, ", "))})
	}
	var lines strings.Builder
	for _, trailer := range trailers {
		if trailer[1] != "" {
			fmt.Fprintf(&lines, "%s: %s\n", trailer[0], plain.Line(trailer[1], 500))
		}
	}
	return strings.Join(append(parts, lines.String()), "\n\n")
}
