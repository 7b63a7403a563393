package batch

// The message of a task's commit, and finding it again.

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	sessionTrailer = "Apx-Session"
	commitSubject  = 72
	// quotedLength bounds each of the prompt and the reply in a message.
	quotedLength = 2000
)

// messageFor says what was asked, and what the runtime said that it did.
func (l *lander) messageFor(c *candidate) string {
	last := c.work.Chain.Record
	first := last
	if len(c.work.Chain.Earlier) > 0 {
		first, _ = session.Read(c.work.Chain.Earlier[0].Path) // Without it, the subject is all that is known of the prompt.
	}
	asked := strings.TrimSpace(cmp.Or(first.Prompt, c.Subject))
	heading, _, _ := strings.Cut(asked, "\n")
	if heading = strings.TrimLeft(heading, "# "); !l.byName[c.Name].Numbered && !strings.EqualFold(heading, c.Name) {
		heading = c.Name + ": " + heading
	}
	subject := subjectOf(heading)
	parts := []string{subject}
	if !strings.HasSuffix(subject, asked) {
		parts = append(parts, "Asked:\n"+quoted(asked))
	}
	// After a retry or a return, the first reply is the one about the task itself.
	if said := cmp.Or(replyOf(first), replyOf(last)); said != "" {
		parts = append(parts, cmp.Or(first.Runtime, last.Runtime)+" said:\n"+quoted(said))
	}
	if said := replyOf(last); last.ID != first.ID && said != "" && replyOf(first) != "" {
		parts = append(parts, "After its last turn:\n"+quoted(said))
	}
	trailers := [][2]string{
		{"Apx-Task", l.Name + "/" + c.Name}, {sessionTrailer, last.ID}, {"Apx-Runtime", strings.TrimSpace(last.Runtime + " " + last.Model)}, {"Apx-Check", cmp.Or(c.check.Shown, "none")},
	}
	if last.Outcome == session.NeedsReview {
		trailers = append(trailers, [2]string{"Apx-Accepted", "edits to " + strings.Join(last.ProtectedFiles, ", ")})
	}
	var lines strings.Builder
	for _, trailer := range trailers {
		fmt.Fprintf(&lines, "%s: %s\n", trailer[0], plain.Line(trailer[1], 500))
	}
	return strings.Join(append(parts, lines.String()), "\n\n")
}

// subjectOf returns a first line that cannot pass for a trailer, which a rebase may move into the middle of a message.
func subjectOf(heading string) string {
	subject := plain.Line(heading, commitSubject)
	if strings.HasPrefix(subject, sessionTrailer+":") {
		return `"` + subject + `"`
	}
	return subject
}

func replyOf(r session.Record) string { return strings.TrimSpace(cmp.Or(r.Output, r.Result)) }

// startOf cuts a text that is longer than quotedLength.
func startOf(text string) string {
	if runes := []rune(text[:min(len(text), 4*quotedLength+4)]); len(runes) > quotedLength {
		return string(runes[:quotedLength]) + "…"
	}
	return text
}

// quoted indents the start of a text, so that none of its lines passes for a trailer in a message, or for anything but code in Markdown.
func quoted(text string) string {
	lines := strings.Split(strings.ReplaceAll(plain.Text(startOf(text)), "\r", ""), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight("    "+line, " \t\r")
	}
	return strings.Join(lines, "\n")
}

// landedOn returns the commit of each session that some tips have since another commit. A rebase or a squash keeps the lines that it goes by.
func landedOn(ctx context.Context, user git.Repo, tips []string, since string) (map[string]string, error) {
	messages, err := user.List(ctx, slices.Concat([]string{"log", "-z", "--format=%H%n%B", "--no-show-signature", "--ignore-missing"}, tips, []string{"^" + since, "--"})...)
	if err != nil {
		return nil, err
	}
	commits := map[string]string{}
	for _, message := range messages {
		commit, _, _ := strings.Cut(message, "\n")
		for _, id := range sessionsIn(message) {
			commits[id] = commit
		}
	}
	return commits, nil
}

// squashed matches one commit in the message of `git merge --squash`: git's header, and below it that commit's own message, indented.
// Quoted text cannot pass for the header, as none of its lines starts at the margin.
var squashed = regexp.MustCompile(`(?m)^commit [0-9a-f]{40,64}\n(?:Merge: .*\n)?Author: .*\nDate: .*\n((?:(?:    .*)?(?:\n|\z))+)`)

// sessionsIn returns those that the trailers of a message name, and those of the messages that have been squashed into it.
func sessionsIn(message string) (ids []string) {
	for line := range strings.Lines(message) {
		if id, isTrailer := strings.CutPrefix(line, sessionTrailer+": "); isTrailer {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	for _, match := range squashed.FindAllStringSubmatch(message, -1) {
		ids = append(ids, sessionsIn(strings.ReplaceAll(match[1], "\n    ", "\n"))...)
	}
	return ids
}
